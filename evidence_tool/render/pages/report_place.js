// Where the reader is: the tab, the filters and the selected cell. All of it is in the URL's fragment.

const TABS = Array.from(document.querySelectorAll(".part"), (part) => part.id);
const CALENDAR_TABS = ["assets", "metrics", "exposures"];
const NO_FILTERS = { text: "", namespace: "", only: "", chosen: [] };

let place = readPlace();

function readPlace() {
  const given = new URLSearchParams(location.hash.slice(1));
  const [id, asked] = given.has("cell") ? [given.get("cell"), given.get("key") ?? WHOLE] : olderSelection();
  const row = ROWS.get(id);
  const key = row?.isWhole ? WHOLE : asked;
  const isCell = typeof key === "string" && row?.has(key);
  const only = given.get("only");
  return {
    tab: TABS.find((tab) => tab === given.get("tab")) ?? (isCell ? row.tab : "assets"),
    text: given.get("q") ?? "",
    namespace: given.get("namespace") ?? "",
    only: VERDICTS.has(only) || MARKS.has(only) ? only : "",
    chosen: given.getAll("asset"),
    opened: canOpen(given.get("open")) ? given.get("open") : "",
    row: isCell ? row : null,
    key: isCell ? key : "",
  };
}

/** The first release wrote a selection as JSON, and such links may have been kept. */
function olderSelection() {
  try {
    return [...JSON.parse(readFragment())];
  } catch {
    return [];
  }
}

function canOpen(key) {
  return ASSETS.some((row) => row.hasParts(key));
}

function hrefOf(changes) {
  const { tab, text, namespace, only, chosen, opened, row, key } = { ...place, ...changes };
  const pairs = [["tab", tab], ["q", text], ["namespace", namespace], ["only", only], ...chosen.map((id) => ["asset", id]), ["open", opened], ["cell", row?.id], ["key", row && key]];
  return `#${new URLSearchParams(pairs.filter(([, value]) => value))}`;
}

function go(changes) {
  history.replaceState(null, "", hrefOf(changes));
  place = { ...place, ...changes };
  draw();
}

/** The changes that select a cell. An hour opens its day. A list stays open beside the panel. */
function selecting(row, key) {
  const opened = row.isWhole || key === place.opened ? place.opened : POSITIONS.has(key) ? "" : parentOf(key);
  return { row, key, opened, tab: CALENDAR_TABS.includes(place.tab) ? row.tab : place.tab };
}

/** A link to a row's cell for a key or a range, or only the text where the report has no such cell. */
function cellLink(id, span, text = ROWS.get(id)?.label ?? id) {
  const row = ROWS.get(id);
  const key = row && cellFor(row, span);
  return key ? el("a", { href: hrefOf(selecting(row, key)) }, text) : el("span", {}, text);
}
