// The parts of the report that are tables: exceptions, waivers and integrity.

const emptyNote = (title, text) => el("div", { class: "nothing" }, el("strong", {}, title), el("p", { class: "muted" }, text));
const waiverState = (waiver) => (waiver.in_force ? "in force" : "ended");

const ROWS_AT_ONCE = 200;

/** Draws the first rows, and says how many more there are: on paper too. */
function longTable(headers, items, cellsOf) {
  const body = el("tbody");
  const more = el("button", { class: "more", onclick: () => extend(5 * ROWS_AT_ONCE) });
  function extend(number) {
    const shown = body.children.length;
    body.append(...items.slice(shown, shown + number).map((item) => el("tr", {}, cellsOf(item).map((cell) => el("td", {}, cell)))));
    more.textContent = `${counted(items.length - body.children.length, "more row")} not shown`;
    more.hidden = body.children.length === items.length;
  }
  extend(ROWS_AT_ONCE);
  return el("div", { class: "sheet" }, el("table", {}, el("thead", {}, el("tr", {}, headers.map((text) => el("th", {}, text)))), body), more);
}

/** Each cell that is not a release. A stretch with no evidence is one exception. */
function exceptionsOf(rows, onlyVerdict) {
  const found = [];
  for (const row of rows) {
    row.verdicts.forEach((verdict, position) => {
      if (verdict === "release" || (onlyVerdict && verdict !== onlyVerdict)) return;
      if (position && row.isMissingAt(position) && row.isMissingAt(position - 1) && !COLUMNS[position].isWide) found.at(-1).last = position;
      else found.push({ row, position, last: position, verdict });
    });
  }
  const order = [...VERDICTS.keys()];
  return found.sort((one, other) => order.indexOf(one.verdict) - order.indexOf(other.verdict) || one.position - other.position);
}

function exceptionsTable(exceptions) {
  if (!exceptions.length) return emptyNote("No exceptions", "Nothing that the filters leave is short of a release.");
  return longTable(["Verdict", "Asset", "Partition", "Why"], exceptions, ({ row, position, last, verdict }) => [
    verdictLabel(verdict),
    assetLink(row.id, KEYS[position]),
    row.partitioned ? KEYS[position] + (last > position ? ` to ${KEYS[last]}` : "") : "every partition",
    row.cellAt(position).reason,
  ]);
}

function waiversTable() {
  if (!DATA.waivers.length) return emptyNote("No waivers", "Nobody overrode a decision in these partitions.");
  return longTable(["State", "Asset", "Partition", "By", "Given", "Until", "Reason"], DATA.waivers, (waiver) => [
    el("span", { class: waiver.in_force ? "verdict is-waived" : "muted" }, waiverState(waiver)),
    assetLink(waiver.asset, waiver.partition),
    waiver.partition,
    waiver.by,
    waiver.at,
    waiver.until ?? "newer evidence",
    waiver.reason,
  ]);
}

function integrityOutcome() {
  const { ok, runs, problems } = DATA.verification;
  if (ok) return { verdict: "release", text: "Records verified" };
  return runs || problems.length ? { verdict: "blocked", text: counted(problems.length, "integrity problem") } : { verdict: "unknown", text: "No runs to verify" };
}

function integritySheet() {
  const { runs, records, runs_elsewhere: elsewhere, head, problems } = DATA.verification;
  const { verdict, text } = integrityOutcome();
  const facts = [
    ["Checked", `${counted(runs, "run")} and ${counted(records, "record")}, at ${DATA.written_at}`],
    ["Other hosts", elsewhere ? `wrote ${counted(elsewhere, "run")}, of which only the ledger's copies were checked` : null],
    ["Chain head", el("code", {}, head)],
  ];
  return [
    el(
      "div",
      { class: "sheet stack prose" },
      el("div", { class: `callout is-${verdict}` }, el("span", { class: `verdict is-${verdict}` }, verdictGlyph(verdict), text), factList(facts)),
      el("p", {}, "Each record is compared with its digest, and each run with the hash chain. That finds an edited, missing or extra record, and a removed or reordered run."),
      el("p", {}, "Whoever can write the whole store can also make a new chain. To rule that out, check a head that was kept elsewhere with ", el("code", {}, "evidence_tool verify --head"), ". Waivers are not on the chain, and this page is not signed."),
    ),
    problems.length > 0 && longTable(["Problem", "Where", "What"], problems, ({ kind, where, detail }) => [kind, where, detail]),
  ];
}
