// Tabs, filters and the selection.

ICONS.print = "M4.5 6V2.5h7V6M4.5 11.5h-2V6h11v5.5h-2M4.5 9.5h7v4h-7z";
startShell();

const bodyOf = (id) => byId(id).querySelector(".part-body");
const calendars = { assets: new Calendar(bodyOf("assets"), "Asset"), metrics: new Calendar(bodyOf("metrics"), "Metric") };
const view = { tab: null, verdict: null };

function filtered(rows) {
  const [text, namespace] = [byId("filter").value.trim().toLowerCase(), byId("namespace").value];
  return rows.filter((row) => row.searchText.includes(text) && (!namespace || row.kind === "metric" || row.namespace === namespace));
}

function draw() {
  const [assets, metrics] = [ASSETS, METRICS].map((rows) => filtered(rows).filter((row) => !view.verdict || row.verdicts.includes(view.verdict)));
  calendars.assets.show(assets);
  calendars.metrics.show(metrics);
  if (!METRICS.length) setChildren(bodyOf("metrics"), emptyNote("No metrics", "No semantic model with metrics was at hand when this report was written."));
  setChildren(bodyOf("exceptions"), exceptionsTable(exceptionsOf(assets, view.verdict)));
  const [shown, all, noun] = view.tab === "metrics" ? [metrics, METRICS, "metric"] : [assets, ASSETS, "asset"];
  byId("status").textContent = shown.length < all.length ? `${shown.length.toLocaleString("en")} of ${counted(all.length, noun)}` : "";
  const isFiltered = assets.length < ASSETS.length || metrics.length < METRICS.length || view.verdict;
  byId("printed-filter").textContent = isFiltered ? `Filtered: ${assets.length} of ${counted(ASSETS.length, "asset")} are shown.` : "";
}

function openTab(tab) {
  if (tab === view.tab) return;
  Object.assign(view, { tab, verdict: null });
  for (const button of byId("tabs").children) {
    button.ariaSelected = String(button.dataset.tab === tab);
    byId(button.dataset.tab).classList.toggle("open", button.dataset.tab === tab);
  }
  byId("filters").hidden = tab === "waivers" || tab === "integrity";
  const onVerdict = (verdict) => {
    view.verdict = verdict;
    draw();
  };
  setChildren(byId("tally"), verdictTally(countVerdicts(tab === "metrics" ? METRICS : ASSETS), onVerdict));
  draw();
}

function followFragment() {
  const selection = readSelection();
  if (!selection) hidePanel();
  else {
    if (view.tab in calendars) openTab(selection.row.kind === "metric" ? "metrics" : "assets");
    showCell(selection, () => (location.hash = ""));
  }
  for (const calendar of Object.values(calendars)) calendar.select(selection);
}

const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

function onKey(event) {
  if (event.target.matches("input, select") || event.altKey || event.ctrlKey || event.metaKey) return;
  const calendar = calendars[view.tab];
  if (event.key === "/") byId("filter").focus();
  else if (event.key === "Escape") location.hash = "";
  else if (event.key in STEPS && calendar?.lines.has(calendar.selection?.row)) location.replace(fragmentOf(calendar.neighbour(...STEPS[event.key])));
  else return;
  event.preventDefault();
}

function start() {
  const times = KEYS.filter((_, position) => !COLUMNS[position].isWide);
  const range = times.length > 1 ? `${times[0]} to ${times.at(-1)}` : (times[0] ?? counted(KEYS.length, "partition"));
  byId("summary").textContent = `${range} · ${counted(ASSETS.length, "asset")} · as of ${DATA.written_at}`;
  const counts = { assets: ASSETS.length, metrics: METRICS.length, exceptions: exceptionsOf(ASSETS).length, waivers: DATA.waivers.length };
  for (const { id, ariaLabel } of document.querySelectorAll(".part")) {
    const number = id in counts && el("span", { class: "chip" }, counts[id].toLocaleString("en"));
    byId("tabs").append(el("button", { role: "tab", "data-tab": id, onclick: () => openTab(id) }, ariaLabel, number));
  }
  const namespaces = [...new Set(ASSETS.map((row) => row.namespace))].sort();
  const options = namespaces.map((name) => el("option", { value: name }, name));
  setChildren(byId("namespace"), el("option", { value: "" }, "All namespaces"), options).hidden = namespaces.length < 2;
  const { verdict, text } = integrityOutcome();
  setChildren(byId("integrity-badge"), verdictGlyph(verdict), text).addEventListener("click", () => openTab("integrity"));
  setChildren(bodyOf("waivers"), waiversTable());
  setChildren(bodyOf("integrity"), integritySheet());
  const swatch = (kind, glyph, label) => el("span", {}, el("span", { class: `cell ${kind}` }, glyph), label);
  const labelOf = (name, label) => (name === "unknown" ? "Unknown: pending or expired" : label);
  const swatches = Array.from(VERDICTS, ([name, { glyph, label }]) => swatch(`is-${name}`, glyph, labelOf(name, label)));
  setChildren(byId("legend"), swatches.reverse(), swatch("is-unknown missing", "", "Unknown: no evidence"));

  for (const id of ["filter", "namespace"]) byId(id).addEventListener("input", draw);
  byId("print").addEventListener("click", () => print());
  addEventListener("beforeprint", () => Object.values(calendars).forEach((calendar) => calendar.fillAll()));
  addEventListener("afterprint", draw);
  addEventListener("hashchange", followFragment);
  addEventListener("keydown", onKey);
  openTab("assets");
  followFragment();
}

start();
