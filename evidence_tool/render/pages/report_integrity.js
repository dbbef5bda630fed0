// What the verification of the report's evidence found, and what it proves.

function integrityOutcome() {
  const { ok, problems } = DATA.verification;
  if (ok) return { verdict: "release", text: "Records verified" };
  return problems.length ? { verdict: "blocked", text: counted(problems.length, "integrity problem") } : { verdict: "unknown", text: "No runs to verify" };
}

function integritySheet() {
  const { runs, records, facts, runs_elsewhere: elsewhere, runs_archived: archived, head } = DATA.verification;
  const { verdict, text } = integrityOutcome();
  const command = (words) => el("code", {}, `evidence_tool ${words}`);
  const found = [
    ["Scope", DATA.verified_all ? "The whole store and ledger" : "What this report shows"],
    ["Checked", `${counted(runs, "run")}, ${counted(records, "record")} and ${counted(facts, "fact")}`],
    ["Other hosts", elsewhere ? `wrote ${counted(elsewhere, "run")}, of which only the ledger's copies were checked` : null],
    ["Archived", archived ? `${counted(archived, "run")}, of which only the ledger's copies were checked` : null],
    ["Chain head", el("code", {}, head)],
  ];
  return el(
    "div",
    { class: "sheet stack prose" },
    el("div", { class: `callout is-${verdict}` }, el("span", { class: `verdict is-${verdict}` }, verdictGlyph(verdict), text), factList(found)),
    el("p", {}, "Each record is compared with its digest. Each run, waiver and recall is compared with the hash chain. A cell whose evidence fails is marked in the calendar."),
    !DATA.verified_all && el("p", {}, "The rest of the history was not checked, and the cached states were not worked out again. ", command("verify"), " does both."),
    el("p", {}, "Whoever can write the whole store can also make a new chain. To rule that out, run ", command("verify"), " with a head that was kept elsewhere, or with a public key. Events and consumers' runs are not on the chain, and this page is not signed."),
  );
}

function problemsTable() {
  return { headers: ["Problem", "Where", "What"], items: DATA.verification.problems, cellsOf: ({ kind, where, detail }) => [kind, where, detail] };
}
