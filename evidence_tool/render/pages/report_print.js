// The report on paper: every part in full, as tables whose heads repeat on each page.

const COLUMNS_ON_PAPER = { narrow: 31, wide: 8 };

/** The title and the filter are in the head, so that no page is without them. */
function paperTable(className, title, width, heads, rows) {
  const caption = el("th", { colspan: width, class: "caption" }, title, isFiltered() && el("span", {}, `Filtered: ${filterWords()}`));
  return el("table", { class: className }, el("colgroup", {}, el("col")), el("thead", {}, el("tr", {}, caption), heads), el("tbody", {}, rows));
}

function paperList(title, table, whenEmpty) {
  if (!table.items.length) return el("p", { class: "none" }, el("strong", {}, title), ` ${isFiltered() ? "None under this filter." : whenEmpty}`);
  const rows = table.items.map((item) => tableRow(table, item));
  return paperTable("list", `${title} (${rows.length.toLocaleString("en")})`, table.headers.length, headerRow(table), rows);
}

/** Stretches of columns that fit the paper's width. */
function strips(columns) {
  const found = [];
  for (const column of columns) {
    const last = found.at(-1);
    if (last && last[0].isWide === column.isWide && last.length < COLUMNS_ON_PAPER[column.isWide ? "wide" : "narrow"]) last.push(column);
    else found.push([column]);
  }
  return found;
}

function paperStrip(title, rows, columns) {
  const heads = [
    el("tr", {}, el("th"), stretchesOf(columns).map(({ group, length }) => el("th", { colspan: length, class: "group" }, group))),
    el("tr", {}, el("th"), columns.map(({ text }) => el("th", {}, text))),
  ];
  const cellOf = (row, key) => (row.has(key) ? el("td", { class: cellClass(row.glance(key)) }, cellSigns(row.glance(key))) : el("td"));
  const own = rows.filter((row) => !row.isWhole && columns.some(({ key }) => row.has(key)));
  const body = own.map((row) => el("tr", {}, el("th", {}, row.label), columns.map(({ key }) => cellOf(row, key))));
  const range = columns[0].isWide ? "" : `, ${[...new Set([columns[0].key, columns.at(-1).key])].join(" to ")}`;
  return own.length > 0 && paperTable("strip", title + range, columns.length + 1, heads, body);
}

function paperCalendar(title, rows) {
  const wholeRow = (row) => {
    const cell = row.glance(WHOLE);
    return el("tr", {}, el("th", {}, row.label), el("td", { class: `whole ${cellClass(cell)}` }, cellSigns(cell), ` ${spanningWords(row, WHOLE, cell)}`));
  };
  const wholes = rows.filter((row) => row.isWhole).map(wholeRow);
  const keys = [KEYS, place.opened ? partsOf(place.opened) : []];
  const tables = keys.flatMap((own) => strips(columnsOf(own))).map((columns) => paperStrip(title, rows, columns));
  return [tables, wholes.length > 0 && paperTable("strip", `${title} with no partitions`, 2, null, wholes)];
}

/** The exceptions are all those of the printed rows, whichever verdict chose the rows. */
function drawPaper() {
  const [assets, metrics, exposures] = [ASSETS, METRICS, EXPOSURES].map((rows) => shownRows(rows));
  const filter = `Filtered: ${filterWords()}. This leaves ${assets.length.toLocaleString("en")} of ${counted(ASSETS.length, "asset")}.`;
  setChildren(
    byId("paper"),
    lines(isFiltered() && el("strong", {}, filter), DATA.left_out),
    el("div", { class: "key" }, legend()),
    paperCalendar("Assets", assets),
    paperCalendar("Metrics", metrics),
    paperCalendar("Exposures", exposures),
    paperList("Incidents", incidentsTable(true), "None."),
    paperList("Exceptions", exceptionsTable([...assets, ...metrics, ...exposures]), "None: all is released."),
    PROMOTED_ROWS.length > 0 && paperList("Promotion", promotionTable(), "None."),
    paperList("Waivers", waiversTable(), "None."),
    el("div", { class: "integrity" }, el("h2", {}, "Integrity"), integritySheet()),
    DATA.verification.problems.length > 0 && paperList("Integrity problems", problemsTable()),
  );
}
