// The panel of one cell: what to run next, and then all that `explain` shows.

const CHECK_ORDER = ["failed", "warning", "skipped", "passed"];

const shellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

function showCell(row, key) {
  const cell = row.details(key);
  const eyebrow = el("div", { class: "eyebrow" }, verdictLabel(cell.verdict), `· ${row.kind} · ${row.keyText(key)}`);
  const isAsset = row.tab === "assets";
  const subtitle = isAsset ? row.id : row.title !== row.name && row.title;
  const head = { eyebrow, title: row.label, subtitle, onClose: () => go({ row: null }) };
  const reasons = [cell.reason, ...(cell.findings ?? [])].map((text) => el("p", {}, text));
  const callout = el("div", { class: `callout is-${cell.verdict}` }, reasons);
  showPanel(head, nextSection(row, key, cell), tamperWarning(cell), callout, isAsset ? assetDetails(row, key, cell) : readerDetails(row, key, cell));
}

function nextSection(row, key, { verdict, commands, facts, copy }) {
  const name = row.tab === "assets" ? row.id : `${row.kind}:${row.name}`;
  const command = (verb) => ["evidence_tool", verb, name, ...(key === WHOLE ? [] : ["--partition", key]), ...DATA.options];
  const explain = [...command("explain"), ...(DATA.as_of ? ["--as-of", DATA.as_of] : [])];
  const otherwise = verdict !== "release" && verdict !== "note" ? [explain] : copy?.behind ? [command("promote")] : [];
  const shown = commands.length ? commands : otherwise;
  const reloads = shown.some((words) => words[1] === "dataset" && words[2] === "ready");
  return section(
    "Next",
    null,
    longList(shown, (words) => el("pre", { class: "code command" }, words.map((word, index) => [index > 0 && " ", el("span", {}, shellWord(word))])), { first: 4 }),
    facts?.get("Next") && el("p", {}, facts.get("Next")),
    reloads && el("p", {}, "Load the data again between each `begin` and its `ready`."),
  );
}

function tamperWarning({ marks, problems }) {
  if (!marks.includes("tampered")) return null;
  const lines = problems.length ? problems : ["It is in one of this partition's parts."];
  const title = el("strong", {}, "Its evidence failed verification. Do not rely on what is shown here.");
  return el("div", { class: "callout tampered is-blocked" }, title, longList(lines, (text) => el("p", {}, text), { first: 3 }));
}

function causeLine({ asset, partition, verdict, reason, checks }) {
  const where = el("p", {}, el("strong", {}, cellLink(asset, partition)), " ", el("span", { class: "muted" }, spanText(partition)));
  const isTold = checks.length && verdict !== "waived" && reason.includes(checks[0].name);
  return el("div", { class: "check" }, verdictGlyph(verdict), el("div", { class: "stack" }, where, !isTold && el("p", {}, reason), checks.map(checkRow)));
}

/** The hours of a day, or those beside an hour. */
function partsSection(row, key) {
  const outer = row.hasParts(key) ? key : !POSITIONS.has(key) && !row.isWhole && parentOf(key);
  if (!outer) return null;
  const keys = partsOf(outer);
  const shut = keys.filter((own) => row.glance(own).verdict === "blocked").length;
  const part = ({ key: own, text }) => cellAnchor(row, own, own === key ? "current" : "", el("small", {}, text), cellSigns(row.glance(own)));
  return section(`${partNoun(outer)}s of ${outer}`, `${shut} of ${keys.length} blocked`, el("div", { class: "parts" }, columnsOf(keys).map(part)));
}

function linkChips(rows, key) {
  return longList(rows, (row) => el("span", { class: "chip" }, cellLink(row.id, key)), { className: "chips" });
}

function assetDetails(row, key, cell) {
  const checks = cell.checks.toSorted((check, other) => CHECK_ORDER.indexOf(check.status) - CHECK_ORDER.indexOf(other.status));
  const [below, incidents] = [withDescendants([row.id]), incidentsAt(row, key)];
  const affected = [["Metrics", METRICS], ["Exposures", EXPOSURES]].map(([name, rows]) => [name, linkChips(readersOf(rows, below), key)]);
  return [
    section("Root causes", cell.causes.length, longList(cell.causes, causeLine)),
    partsSection(row, key),
    copySection(row, cell),
    historySection(cell.history),
    section("Checks", checks.length, longList(checks, checkRow)),
    trendCharts(row, key),
    section("Incidents", incidents.length, longList(incidents, incidentLine, { first: 4 })),
    section("Affects", null, factList(affected)),
    section("Record", null, factList([...cell.facts].filter(([name]) => name !== "Next"))),
    section("Asset", null, factList([["Namespace", row.namespace], ["Owner", row.owner], ["Description", row.description]])),
  ];
}

function readerDetails(row, key, { causes }) {
  const metrics = METRICS.filter(({ name }) => row.metrics?.includes(name));
  const assets = row.reads.map((id) => ROWS.get(id)).filter(Boolean);
  return [section("Causes", causes.length, longList(causes, causeLine)), section("Reads", null, linkChips([...metrics, ...assets], key))];
}
