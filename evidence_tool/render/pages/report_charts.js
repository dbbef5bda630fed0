// A measurement over the partitions, as bars in the colour of each verdict, with the range that was expected.

const CHART = { width: 360, height: 72 };

/** Null where it was never measured. A partition with no value has no bar; a zero has a thin one. */
function barChart(title, row, points, selected, spell) {
  if (points.every(({ value }) => value == null)) return null;
  const highest = Math.max(...points.map(({ value }) => value ?? 0));
  const top = Math.max(highest, ...points.map(({ expected }) => expected?.[1] ?? 0));
  const heightOf = (value) => top && (value / top) * CHART.height;
  const step = CHART.width / points.length;
  const width = Math.min(step * 0.72, 28);
  const words = ({ value, expected }) => spell(value) + (expected ? `, expected ${expected.map((end) => spell(end).split(" ")[0]).join(" to ")}` : "");
  const bars = points.map((point, position) => {
    const { key, value, expected, verdict } = point;
    if (value == null) return null;
    const height = Math.max(2, heightOf(value));
    const shape = { x: position * step + (step - width) / 2, y: CHART.height - height, width, height, rx: Math.min(2, width / 3) };
    const range = expected && { x: position * step, y: CHART.height - heightOf(expected[1]), width: step, height: Math.max(1, heightOf(expected[1] - expected[0])) };
    return svg(
      "a",
      { href: hrefOf(selecting(row, key)), tabindex: -1 },
      svg("title", {}, `${key}: ${words(point)}`),
      range && svg("rect", { class: "band", ...range }),
      svg("rect", { class: `bar is-${verdict}${key === selected ? " current" : ""}`, ...shape }),
    );
  });
  const [first, last, own] = [points[0].key, points.at(-1).key, points.find(({ key }) => key === selected)];
  const middle = points.some(({ expected }) => expected) ? "grey: the expected range" : `highest ${spell(highest)}`;
  return section(
    title,
    own.value == null ? "not measured here" : words(own),
    svg("svg", { class: "chart", viewBox: `0 0 ${CHART.width} ${CHART.height}`, role: "img", "aria-label": `${title} from ${first} to ${last}, at most ${spell(highest)}` }, bars),
    el("p", { class: "axis muted" }, el("span", {}, first), el("span", {}, middle), el("span", {}, last)),
  );
}

/** An hour is charted among its day's hours, and any other key among those of its kind. */
function trendCharts(row, key) {
  if (row.isWhole) return null;
  const family = DATA.families[POSITIONS.get(key)];
  const keys = POSITIONS.has(key) ? KEYS.filter((_, position) => DATA.families[position] === family) : partsOf(parentOf(key));
  const cells = keys.map((own) => ({ key: own, ...row.details(own) }));
  const points = (value, expected) => cells.map((cell) => ({ key: cell.key, verdict: cell.verdict, value: cell[value], expected: cell[expected] }));
  return [
    barChart("Row count", row, points("rows", "expectedRows"), key, (rows) => counted(Math.round(rows), "row")),
    barChart("Null rate, worst column", row, points("nullRate", "expectedNulls"), key, (rate) => `${+(rate * 100).toPrecision(3)}%`),
  ];
}
