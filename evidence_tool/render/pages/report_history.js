// A cell's history, newest first.

// For each kind of entry: its word, and the verdict whose colour it has.
const HAPPENINGS = {
  released: ["Released", "release"],
  fixed: ["Fixed", "release"],
  loaded: ["Loaded", "release"],
  reloaded: ["Loaded, and still blocked,", "blocked"],
  tested: ["Tested, and still blocked,", "blocked"],
  blocked_now: ["Blocked now", "blocked"],
  failed: ["Failed", "blocked"],
  blocked: ["Blocked", "blocked"],
  recalled: ["Recalled", "blocked"],
  held: ["Put on hold", "blocked"],
  lifted: ["Recall lifted", "release"],
  waived: ["Waived", "waived"],
  on_waiver: ["Released on a waiver", "waived"],
  waiver_ended: ["Waiver ended", "waived"],
  expired: ["Expired", "unknown"],
  restated: ["Restated", "note"],
  promoted: ["Promoted", "release"],
  withdrawn: ["Promoted rows removed", "blocked"],
  consumed: ["Consumed", "unknown"],
  late: ["Overtaken", "unknown"],
};

function historyLine({ at, kind, text, by, run_id: run, partition, recorded_at: recordedAt }) {
  const [word, verdict] = HAPPENINGS[kind];
  const remarks = [at, run, partition && (partition === WHOLE ? "for the whole table" : `for ${partition}`), recordedAt && `on record since ${recordedAt}`];
  return el(
    "div",
    { class: `happening is-${verdict}` },
    el("p", {}, el("strong", {}, word), by && (run ? ` in a run by ${by}` : ` by ${by}`)),
    text && el("p", {}, text),
    el("p", { class: "muted" }, remarks.filter(Boolean).join(" · ")),
  );
}

const historySection = (entries) => section("History", entries.length, longList(entries.toReversed(), historyLine, { className: "history" }));
