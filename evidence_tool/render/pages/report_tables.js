// A list as a table. A table is `{ headers, items, cellsOf }`, and is drawn for the screen or for paper.

const ROWS_AT_ONCE = 200;

const emptyNote = (title, text) => el("div", { class: "nothing" }, el("strong", {}, title), el("p", { class: "muted" }, text));
const nothingMatches = () => emptyNote("Nothing matches the filters", "Change them, or clear them.");
const lines = (...texts) => texts.flat().filter(Boolean).map((text) => el("p", {}, text));
const aside = (text) => text && el("span", { class: "muted" }, text);

/** On a narrow screen a row is a card, and each cell shows its header. */
function tableRow({ headers, cellsOf }, item) {
  return el("tr", {}, cellsOf(item).map((cell, index) => el("td", { "data-label": headers[index] }, el("div", {}, cell))));
}

const headerRow = ({ headers }) => el("tr", {}, headers.map((text) => el("th", {}, text)));

/** Draws the first rows, and more on request. */
function longTable(table) {
  const { items } = table;
  const body = el("tbody");
  const more = el("button", { class: "more", onclick: () => extend(5 * ROWS_AT_ONCE) });
  function extend(number) {
    const shown = body.children.length;
    body.append(...items.slice(shown, shown + number).map((item) => tableRow(table, item)));
    more.textContent = `Show more (${(items.length - body.children.length).toLocaleString("en")})`;
    more.hidden = body.children.length === items.length;
  }
  extend(ROWS_AT_ONCE);
  return el("div", { class: "sheet" }, el("table", { class: "list" }, el("thead", {}, headerRow(table)), body), more);
}
