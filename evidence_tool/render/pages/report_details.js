// The panel of one cell.

const CHECK_ORDER = ["failed", "warning", "skipped", "passed"];

function showCell({ row, position }, onClose) {
  const cell = row.cellAt(position);
  const key = row.partitioned ? KEYS[position] : "every partition";
  const eyebrow = el("div", { class: "eyebrow" }, `${row.kind} · ${key}`);
  const callout = el("div", { class: `callout is-${cell.verdict}` }, verdictLabel(cell.verdict), el("p", {}, cell.reason));
  const isMetric = row.kind === "metric";
  const subtitle = isMetric ? row.label !== row.name && row.label : row.id;
  showPanel({ eyebrow, title: row.name, subtitle, onClose }, callout, isMetric ? metricDetails(cell) : assetDetails(row, position, cell));
}

function assetDetails(row, position, cell) {
  const checks = cell.checks.toSorted((one, other) => CHECK_ORDER.indexOf(one.status) - CHECK_ORDER.indexOf(other.status));
  const waivers = DATA.waivers.filter(({ asset, partition }) => asset === row.id && (!row.partitioned || partition.startsWith(KEYS[position])));
  const waiverLine = (waiver) => el("p", {}, el("strong", {}, waiver.by), ` ${waiver.reason} `, el("span", { class: "muted" }, `${waiver.at}, ${waiverState(waiver)}`));
  return [
    section("Checks", checks.length, longList(checks, checkRow)),
    trendCharts(row, position),
    section("Waivers", waivers.length, waivers.map(waiverLine)),
    section("Record", null, factList(cell.facts)),
    section("Asset", null, factList([["Namespace", row.namespace], ["Owner", row.owner], ["Description", row.description]])),
  ];
}

function metricDetails({ causes }) {
  const causeLine = ({ asset, partition, verdict, reason, checks }) => {
    const where = el("p", {}, el("strong", {}, assetLink(asset, partition)), " ", el("span", { class: "muted" }, partition));
    return el("div", { class: "check" }, verdictGlyph(verdict), el("div", { class: "stack" }, where, checks.length ? checks.map(checkRow) : el("p", {}, reason)));
  };
  return section("Causes", causes.length, longList(causes, causeLine));
}
