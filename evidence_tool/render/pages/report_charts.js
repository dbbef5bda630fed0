// A measurement over the report's partitions, as bars in the colour of each decision.

const CHART = { width: 360, height: 72 };

/** Null where it was never measured. A partition with no value has no bar; a zero has a thin one. */
function barChart(title, row, selected, valueOf, spell) {
  const values = KEYS.map((_, position) => valueOf(row.cellAt(position)) ?? null);
  if (!row.partitioned || values.every((value) => value === null)) return null;
  const top = Math.max(...values);
  const step = CHART.width / KEYS.length;
  const width = Math.min(step * 0.72, 28);
  const bars = values.map((value, position) => {
    if (value === null) return null;
    const height = Math.max(2, top && (value / top) * CHART.height);
    const shape = { x: position * step + (step - width) / 2, y: CHART.height - height, width, height, rx: Math.min(2, width / 3) };
    const kind = `bar is-${row.verdicts[position]}${position === selected ? " current" : ""}`;
    return svg("a", { href: fragmentOf(cellKey(row, position)), tabindex: -1 }, svg("title", {}, `${KEYS[position]}: ${spell(value)}`), svg("rect", { class: kind, ...shape }));
  });
  const label = `${title} from ${KEYS[0]} to ${KEYS.at(-1)}, at most ${spell(top)}`;
  return section(
    title,
    values[selected] === null ? "not measured here" : spell(values[selected]),
    svg("svg", { class: "chart", viewBox: `0 0 ${CHART.width} ${CHART.height}`, role: "img", "aria-label": label }, bars),
    el("p", { class: "axis muted" }, el("span", {}, KEYS[0]), el("span", {}, `highest ${spell(top)}`), el("span", {}, KEYS.at(-1))),
  );
}

function trendCharts(row, position) {
  return [
    barChart("Row count", row, position, (cell) => cell.rows, (rows) => counted(rows, "row")),
    barChart("Null rate, worst column", row, position, (cell) => cell.nullRate, (rate) => `${+(rate * 100).toPrecision(3)}%`),
  ];
}
