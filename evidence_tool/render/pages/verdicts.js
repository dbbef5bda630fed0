// The five verdicts, worst first. Each has a glyph and a word, so that colour is never the only sign.

const VERDICTS = new Map([
  ["blocked", { glyph: "✕", label: "Blocked" }],
  ["unknown", { glyph: "?", label: "Unknown" }],
  ["waived", { glyph: "W", label: "Waived" }],
  ["note", { glyph: "!", label: "With a note" }],
  ["release", { glyph: "✓", label: "Released" }],
]);

const CHECK_VERDICTS = new Map([["failed", "blocked"], ["warning", "note"], ["passed", "release"]]);

/** Anything else is unknown, never trusted. */
const knownVerdict = (verdict) => (VERDICTS.has(verdict) ? verdict : "unknown");

function verdictGlyph(verdict, label = VERDICTS.get(knownVerdict(verdict)).label) {
  const name = knownVerdict(verdict);
  return el("span", { class: `glyph is-${name}`, role: "img", "aria-label": label, title: label }, VERDICTS.get(name).glyph);
}

function verdictLabel(verdict) {
  const name = knownVerdict(verdict);
  return el("span", { class: `verdict is-${name}` }, verdictGlyph(name), VERDICTS.get(name).label);
}

/** One check: `{ name, status, summary }`. */
function checkRow({ name, status, summary }) {
  return el(
    "div",
    { class: "check" },
    verdictGlyph(CHECK_VERDICTS.get(status), status),
    el("div", {}, el("strong", {}, name), " ", el("span", { class: "muted" }, status), el("p", {}, summary)),
  );
}

/** A button per verdict in `counts` (a Map). One at most is pressed; `onChoose` gets it, or null. */
function verdictTally(counts, onChoose) {
  const tally = el("div", { class: "tally" });
  for (const [name, { label }] of VERDICTS) {
    if (!counts.get(name)) continue;
    const onclick = () => {
      const wasPressed = button.ariaPressed === "true";
      for (const other of tally.children) other.ariaPressed = String(other === button && !wasPressed);
      onChoose(wasPressed ? null : name);
    };
    const text = `${counts.get(name).toLocaleString("en")} ${label.toLowerCase()}`;
    const button = el("button", { class: `button is-${name}`, "aria-pressed": "false", onclick }, verdictGlyph(name), text);
    tally.append(button);
  }
  return tally;
}
