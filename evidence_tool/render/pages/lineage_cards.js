// A node's card: what it says, how large it is, and its element.

Object.assign(ICONS, {
  asset: "M8 1.75 2.5 4.75v6.5l5.5 3 5.5-3v-6.5zM2.5 4.75 8 7.75l5.5-3M8 7.75v6.5",
  table: "M3.5 2.75h9a1.25 1.25 0 0 1 1.25 1.25v8a1.25 1.25 0 0 1-1.25 1.25h-9A1.25 1.25 0 0 1 2.25 12V4A1.25 1.25 0 0 1 3.5 2.75zM2.25 6.25h11.5M6.25 6.25v7",
  dataset: "M8 2 2 5l6 3 6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  concept: "M8 1.75 14.25 8 8 14.25 1.75 8zM8 7.25a.75.75 0 1 0 0 1.5.75.75 0 0 0 0-1.5z",
  atomic_metric: "M12 4.5V3H4l4.5 5L4 13h8v-1.5",
  derived_metric: "M11.5 2.75c-2-.75-3 .25-3.25 2l-.75 6.5c-.25 1.75-1.25 2.75-3.25 2M5.25 6.75h5.5",
  exposure: "M2.25 3h11.5v8H2.25zM6 13.75h4M8 11v2.75M5.25 8.75V7.5M8 8.75v-3.5M10.75 8.75V6.5",
  column: "M5.5 2.5h5v11h-5zM5.5 6h5",
  focus: "M8 3.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM8 1.5v4M8 10.5v4M1.5 8h4M10.5 8h4",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  plus: "M3.5 8h9M8 3.5v9",
  minus: "M3.5 8h9",
});

const BADGES = new Map([
  ["query_source", { text: "query" }],
  ["time_dimension", { text: "time" }],
  ["no_primary_key", { text: "no primary key", tone: "caution" }],
  ["not_understood", { text: "not understood", tone: "doubt" }],
  ["unmapped", { text: "unmapped", tone: "caution" }],
]);

const CARD = { least: 132, most: 300, frame: 61, glyph: 26, line: 17, padding: 16, row: 20 };

const badgeText = (badge) => BADGES.get(badge)?.text ?? badge;
const badgeChip = (badge) => el("span", { class: `chip ${BADGES.get(badge)?.tone ?? ""}` }, badgeText(badge));

/** A card's two lines. The second is for a table's schema, or for a name that differs from the label. */
function wordsOf(node) {
  if (node.kind === "table") return { title: detailOf(node).parts.at(-1), caption: detailOf(node).parts.slice(0, -1).join(".") };
  if (node.kind === "asset") return { title: node.name, caption: detailOf(node).kind };
  if (node.kind === "exposure") return { title: node.label, caption: detailOf(node).type ?? "" };
  if (node.concept) return { title: node.name.slice(node.name.indexOf(".") + 1), caption: `per ${node.concept.group_by}` };
  const plain = (text) => text.toLowerCase().replaceAll("_", " ");
  return { title: node.label, caption: plain(node.label) === plain(node.name) ? "" : node.name };
}

const textWidth = (() => {
  const family = getComputedStyle(document.body).fontFamily;
  const rulers = { title: "600 13px", meta: "500 11px", row: "400 12px" };
  for (const [name, font] of Object.entries(rulers)) {
    rulers[name] = Object.assign(document.createElement("canvas").getContext("2d"), { font: `${font} ${family}` });
  }
  // Letter by letter: measuring ten thousand whole names would take longer than laying them out.
  const known = { title: new Map(), meta: new Map(), row: new Map() };
  return (ruler, text) => {
    let width = 0;
    for (const letter of text.slice(0, 100)) {
      if (!known[ruler].has(letter)) known[ruler].set(letter, rulers[ruler].measureText(letter).width);
      width += known[ruler].get(letter);
    }
    return width;
  };
})();

/** Cuts out the middle of a text that is wider than `room`, since long names often differ only at the end. */
function shortened(text, ruler, room) {
  if (text.length <= 100 && textWidth(ruler, text) <= room) return text;
  const letters = [...text];
  const cut = (kept) => `${letters.slice(0, kept).join("")}…${letters.slice(-kept).join("")}`;
  let kept = Math.min(49, Math.ceil(letters.length / 2));
  while (kept > 1 && textWidth(ruler, cut(kept)) > room) kept--;
  return cut(kept);
}

/** The full widths of the card's two lines, measured once. */
function measure(node) {
  if (!node.widths) {
    const { title, caption } = wordsOf(node);
    const frame = CARD.frame + (node.verdict ? CARD.glyph : 0);
    const meta = node.badges.reduce((sum, badge) => sum + textWidth("meta", badgeText(badge)) + 17, textWidth("meta", caption));
    node.widths = { title: frame + textWidth("title", title), meta: meta && frame + meta + 2 };
  }
  return node.widths;
}

function cardWidth(node) {
  const { title, meta } = measure(node);
  const rows = node.shownColumns.map((column) => textWidth("row", columnLabel(column)) + 28);
  return Math.ceil(Math.min(CARD.most, Math.max(CARD.least, title, meta, ...rows)));
}

const columnsHeight = ({ shownColumns }) => shownColumns.length && shownColumns.length * CARD.row + 8;

function cardHeight(node, width) {
  const { title, meta } = measure(node);
  const hasMeta = meta || node.kind === "dataset" || node.kind === "table"; // equal heights keep their edges level
  return Math.max(42, CARD.padding + CARD.line * (title > width ? 2 : 1) + (hasMeta ? CARD.line + 2 : 0)) + columnsHeight(node);
}

function drawCard({ node, column, y, height }) {
  const { title, caption } = wordsOf(node);
  const classes = ["node", `kind-${node.kind}`];
  if (node.kind === "concept" && detailOf(node).mapping !== "table") classes.push("is-dashed");
  if (node.verdict) classes.push("has-verdict", `is-${node.verdict}`);
  if (node.shownColumns.length) classes.push("has-columns");
  const room = column.width - CARD.frame - (node.verdict ? CARD.glyph : 0);
  const isLong = textWidth("title", title) > room * 1.4; // broken between words, it could need a third line
  const captionRoom = column.width - measure(node).meta + textWidth("meta", caption) + 1;
  const meta = [caption && el("span", { class: "caption" }, shortened(caption, "meta", captionRoom)), ...node.badges.map(badgeChip)].filter(Boolean);
  const card = el(
    "a",
    { class: classes.join(" "), href: hrefOf(node), title: node.name, "data-id": node.id, draggable: "false" },
    el("span", { class: "mark" }, icon(node.kind)),
    el("span", { class: "text" }, el("span", { class: isLong ? "name is-cut" : "name" }, shortened(title, "title", room * 1.8)), meta.length > 0 && el("span", { class: "meta" }, meta)),
    node.verdict && verdictGlyph(node.verdict),
  );
  Object.assign(card.style, { left: `${column.x}px`, top: `${y - height / 2}px`, width: `${column.width}px`, height: `${height - columnsHeight(node)}px` });
  return card;
}
