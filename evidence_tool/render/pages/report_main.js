// The tabs, and drawing the place that the URL names.

ICONS.print = "M4.5 6V2.5h7V6M4.5 11.5h-2V6h11v5.5h-2M4.5 9.5h7v4h-7z";
startShell();

const ROWS_OF_TAB = { assets: [ASSETS, "asset"], metrics: [METRICS, "metric"], exposures: [EXPOSURES, "exposure"] };
const calendars = { assets: new Calendar(byId("assets"), "Asset"), metrics: new Calendar(byId("metrics"), "Metric"), exposures: new Calendar(byId("exposures"), "Exposure") };
const WHEN_EMPTY = {
  assets: ["No assets", "Nothing has evidence in these partitions."],
  metrics: ["No metrics", "No semantic model with metrics was at hand when this report was written."],
  exposures: ["No exposures", "Declare your dashboards as exposures in dbt, and they are judged here."],
  incidents: ["No incidents", "Nothing failed or was recalled in these partitions."],
  exceptions: ["No exceptions", "Everything here is released."],
  promotion: ["Nothing is promoted", "Set promote_to in evidence.yml, so that dashboards see only released rows."],
  waivers: ["No waivers", "Nobody overrode a decision in these partitions."],
};
const drawn = { view: null, cell: null };

const emptyTab = () => (isFiltered() ? nothingMatches() : emptyNote(...WHEN_EMPTY[place.tab]));

function listTables() {
  const isVerdict = VERDICTS.has(place.only);
  const rows = [ASSETS, METRICS, EXPOSURES].flatMap((all) => (isVerdict ? namedRows(all) : shownRows(all)));
  const counts = new Map(Array.from(groupBy(rows.flatMap(exceptionsOfRow), ({ verdict }) => verdict), ([verdict, group]) => [verdict, group.length]));
  return { incidents: incidentsTable(), exceptions: { ...exceptionsTable(rows, isVerdict && place.only), counts }, promotion: promotionTable(), waivers: waiversTable() };
}

function drawTab() {
  const { tab, opened } = place;
  const tables = listTables();
  for (const button of byId("tabs").children) {
    const own = button.dataset.tab;
    const number = tables[own]?.items.length ?? (own in ROWS_OF_TAB ? shownRows(ROWS_OF_TAB[own][0]).length : null);
    setChildren(button, byId(own).ariaLabel, number !== null && el("span", { class: "chip" }, number.toLocaleString("en")));
    button.ariaSelected = String(own === tab);
    byId(own).classList.toggle("open", own === tab);
  }
  byId("tabs").querySelector("[aria-selected=true]").scrollIntoView({ block: "nearest", inline: "nearest" });
  byId("filters").hidden = tab === "integrity";
  byId("legend").hidden = !(tab in calendars);
  if (tab in calendars) {
    const [all, noun] = ROWS_OF_TAB[tab];
    const rows = shownRows(all, opened);
    drawFilters(totals(namedRows(all), opened), rows.length < all.length && `${rows.length.toLocaleString("en")} of ${counted(all.length, noun)}`);
    calendars[tab].show(rows, opened, emptyTab());
  } else if (tab in tables) {
    drawFilters(tables[tab].counts ?? null);
    setChildren(byId(tab), tables[tab].items.length ? longTable(tables[tab]) : emptyTab());
  } else {
    setChildren(byId(tab), integritySheet(), DATA.verification.problems.length > 0 && longTable(problemsTable()));
  }
}

function draw() {
  const { row, key } = place;
  const [view, cell] = [hrefOf({ row: null }), row && JSON.stringify([place.tab, row.id, key])];
  if (row) showCell(row, key);
  else hidePanel();
  if (view !== drawn.view) drawTab();
  calendars[place.tab]?.select(cell !== drawn.cell);
  Object.assign(drawn, { view, cell });
}

function start() {
  const times = KEYS.filter(isTime);
  const others = KEYS.length - times.length;
  const range = [times.length > 0 && [...new Set([times[0], times.at(-1)])].join(" to "), others > 0 && counted(others, times.length ? "other key" : "partition")];
  const moment = `${DATA.as_of ? "as it stood at" : "as of"} ${DATA.written_at}`;
  byId("summary").textContent = [...range, counted(ASSETS.length, "asset"), moment].filter(Boolean).join(" · ");
  setChildren(byId("tabs"), TABS.map((tab) => el("button", { role: "tab", "data-tab": tab, hidden: tab === "promotion" && !PROMOTED_ROWS.length, onclick: () => go({ tab }) })));
  const { verdict, text } = integrityOutcome();
  fill(byId("integrity-badge"), { title: text, onclick: () => go({ tab: "integrity" }) }, [verdictGlyph(verdict), el("span", {}, text)]);
  setChildren(byId("notice"), DATA.left_out.join(" ")).hidden = !DATA.left_out.length;
  setChildren(byId("legend"), legend());
  startFilters();

  byId("print").addEventListener("click", () => print());
  addEventListener("beforeprint", drawPaper);
  addEventListener("afterprint", () => setChildren(byId("paper")));
  addEventListener("keydown", (event) => onKey(event, calendars[place.tab]));
  addEventListener("hashchange", () => {
    place = readPlace();
    draw();
  });
  draw();
}

start();
