// The columns of dbt assets, and the path of one column from its sources to metrics and exposures.

const MOST_ROWS = 30; // on a card. The panel lists all.

/** A node's columns by name; a dataset's are its fields. Each is `{ node, name, entry }`, made once. */
function columnsOf(node) {
  if (!node.columns) {
    const detail = node.kind === "asset" || node.kind === "dataset" ? detailOf(node) : {};
    const entries = detail.columns ?? detail.fields ?? [];
    node.columns = new Map(entries.map((entry) => [entry.name, { node, name: entry.name, entry, parents: [], children: [], metrics: [] }]));
  }
  return node.columns;
}

const columnLabel = ({ name }) => (name === "*" ? "any other column" : name);

/** Links each column to those that it depends on. An asset's `rows` is a column that all its others depend on. */
function linkColumns(graph) {
  if (graph.hasColumnLinks) return;
  graph.hasColumnLinks = true;
  const assets = [...graph.nodes.values()].filter((node) => node.kind === "asset");
  for (const node of assets) node.rows = { node, parents: [], children: [], metrics: [] };
  const link = (from, to) => (from.children.push(to), to.parents.push(from));
  for (const node of assets) {
    for (const { from } of node.inputs) link(from.rows, node.rows);
    for (const source of namedColumns(detailOf(node).rows, graph)) link(source, node.rows);
    for (const column of columnsOf(node).values()) {
      link(node.rows, column);
      for (const group of [column.entry.value, column.entry.rows]) for (const source of namedColumns(group, graph)) link(source, column);
    }
  }
  for (const [name, read] of Object.entries(DATA.metricColumns)) {
    for (const column of namedColumns(read, graph)) column.metrics.push(graph.nodes.get(`metric:${name}`));
  }
}

/** The columns of `{ unique_id: [names] }`. A name that its asset does not list may be any of its columns. */
function namedColumns(namesByAsset, graph) {
  return Object.entries(namesByAsset ?? {}).flatMap(([uniqueId, names]) => {
    const asset = graph.nodes.get(`asset:${uniqueId}`);
    const columns = asset ? columnsOf(asset) : new Map();
    return (names ?? [...columns.keys()]).flatMap((name) => columns.get(name) ?? columns.get("*") ?? [...columns.values()]);
  });
}

/** As `lineageOf`, with `columns`: those to show on the cards. */
function columnLineageOf(column, graph) {
  linkColumns(graph);
  const above = reachable([column], (other) => other.parents);
  const below = reachable([column], (other) => other.children);
  const touched = new Set(Array.from(below, (other) => other.node));
  const whole = [...touched].filter((node) => below.has(node.rows));
  const exposures = [...touched].flatMap((node) => node.children).filter((node) => node.kind === "exposure");
  const downstream = downstreamOf([...whole, ...exposures, ...[...below].flatMap((other) => other.metrics)]);
  const [reading, built] = [upstreamOf([...downstream].filter(isMetric)), downstreamOf(touched)];
  for (const node of built) if (touched.has(node) || (reading.has(node) && !isMetric(node) && node.kind !== "asset")) downstream.add(node);
  const nodes = new Set([...Array.from(above, (other) => other.node), ...downstream]);
  const edges = new Set([...nodes].flatMap((node) => node.inputs).filter((edge) => nodes.has(edge.from)));
  // Where it picks a model's rows, every column changes. The card then names only those computed from it.
  const computed = reachable([column], (other) => other.children.filter((child) => child.name));
  return { nodes, edges, downstream, columns: new Set([...above, ...computed].filter((other) => other.name)) };
}

/** Sets each node's `shownColumns`: all if it is in `opened`, else those in `wanted`. Says whether any changed. */
function chooseColumns(nodes, opened, wanted) {
  const byNode = groupBy(wanted, (column) => column.node);
  let hasChanged = false;
  for (const node of nodes) {
    const all = opened.has(node) ? [...columnsOf(node).values()] : [];
    const kept = new Set([...new Set([...(byNode.get(node) ?? []), ...all])].slice(0, MOST_ROWS));
    const shown = kept.size ? [...columnsOf(node).values()].filter((column) => kept.has(column)) : [];
    const before = node.shownColumns ?? [];
    hasChanged ||= shown.length !== before.length || shown.some((column, index) => column !== before[index]);
    node.shownColumns = shown;
  }
  return hasChanged;
}

const columnHref = ({ node, name }) => (node.kind === "asset" ? hrefOf(node, { column: name }) : hrefOf(node));

/** The list that hangs under a card. */
function drawColumns({ node, column, y, height }) {
  const row = (item) =>
    el("a", { class: "column", href: columnHref(item), title: item.name, "data-column": item.name, draggable: "false" }, shortened(columnLabel(item), "row", column.width - 26));
  const list = el("div", { class: "columns", "data-id": node.id }, node.shownColumns.map(row));
  const own = columnsHeight(node);
  Object.assign(list.style, { left: `${column.x}px`, top: `${y + height / 2 - own}px`, width: `${column.width}px`, height: `${own}px` });
  return list;
}

/** Routes from row to row, along `route`, for the lit columns at its two ends. */
function columnRoutes(route, litColumns) {
  const rowY = ({ node, y, height }, column) => y + height / 2 - columnsHeight(node) + CARD.row * (node.shownColumns.indexOf(column) + 0.5) + 4;
  const isLit = (column) => litColumns.has(column);
  return route.to.node.shownColumns.filter(isLit).flatMap((column) =>
    [...new Set(column.parents)]
      .filter((parent) => isLit(parent) && route.from.node.shownColumns.includes(parent))
      .map((parent) => ({ ...route, stem: null, startY: rowY(route.from, parent), endY: rowY(route.to, column) })),
  );
}

function columnLink(column, isQualified = true) {
  const name = isQualified ? `${column.node.name}.${column.name}` : columnLabel(column);
  const text = el("div", { class: "text" }, name, !isQualified && column.entry.description && el("p", {}, column.entry.description));
  return el("a", { class: "link kind-asset", href: columnHref(column) }, icon("column"), text);
}

function showColumnDetails(column, graph, { onClose, lineage }) {
  const { node, entry } = column;
  const list = (title, columns) => linkSection(title, [...new Set(columns)], (other) => columnLink(other));
  const picked = column.children.filter((other) => !other.name).map((other) => other.node);
  showPanel(
    { eyebrow: el("p", { class: "eyebrow kind-asset" }, icon("column"), "Column"), title: columnLabel(column), onClose },
    el("p", {}, "Of ", el("a", { href: hrefOf(node) }, node.name)),
    entry.description && el("p", {}, entry.description),
    warningsCallout(detailOf(node).warnings),
    list("Computed from", namedColumns(entry.value, graph)),
    list("Rows picked by", [entry.rows, detailOf(node).rows].flatMap((group) => namedColumns(group, graph))),
    list("Used in", column.children.filter((other) => other.name)),
    linkSection("Picks the rows of", picked, (other) => nodeLink(other)),
    affectedSections(node, lineage.downstream),
  );
}
