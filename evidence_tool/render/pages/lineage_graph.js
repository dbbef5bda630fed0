// The graph as linked objects, with the overlay's dbt assets and verdicts, and the walks over it.

const NODE_KINDS = new Map([
  ["asset", { lane: "dbt models and sources", noun: "dbt asset", rank: -1 }],
  ["table", { lane: "Tables", noun: "Table", rank: 0 }],
  ["dataset", { lane: "Datasets", noun: "Dataset", rank: 1 }],
  ["concept", { lane: "Concepts", noun: "Concept", rank: 2 }],
  ["atomic_metric", { lane: "Atomic metrics", noun: "Atomic metric", rank: 3 }],
  ["derived_metric", { lane: "Derived metrics", noun: "Derived metric", rank: 4 }],
  ["exposure", { lane: "Exposures", noun: "Exposure", rank: Number.MAX_SAFE_INTEGER }],
]);

// An edge that is `sideways` stays within its lane, and is no part of anything's upstream or downstream.
const EDGE_KINDS = new Map([
  ["builds", { label: "builds" }],
  ["reads_table", { label: "reads table" }],
  ["join", { label: "join", sideways: true }],
  ["mapping", { label: "mapping" }],
  ["relationship", { label: "relationship", sideways: true }],
  ["aggregates", { label: "aggregates" }],
  ["compose_member", { label: "composes" }],
  ["derive_base", { label: "filters" }],
  ["window_base", { label: "window" }],
  ["window_second", { label: "window, 2nd input" }],
  ["time_spine", { label: "time spine" }],
  ["exposes", { label: "exposes" }],
]);

const isMetric = (node) => node.kind.endsWith("_metric");

/** A node's `detail`, which the page holds as numbers of shared values. */
function detailOf({ kind, detail }) {
  if (!Array.isArray(detail)) return detail;
  return Object.fromEntries(DATA.detailKeys[kind].map((key, index) => [key, DATA.detailValues[detail[index]]]));
}

/**
 * Links the nodes and edges of `data` to each other, in place. A node's `inputs` and `outputs` are edges. Its
 * `parents` and `children` are nodes, and also hold a metric's reads through a join, which have no edge.
 */
function buildGraph(data) {
  const nodes = new Map();
  const edges = new Map();
  const addNode = (node) => {
    nodes.set(node.id, Object.assign(node, { rank: NODE_KINDS.get(node.kind).rank, inputs: [], outputs: [], sideways: [], parents: [], children: [] }));
  };
  const link = (parent, child) => (parent.children.push(child), child.parents.push(parent));
  const addEdge = (edge) => {
    edge.from = nodes.get(edge.source);
    edge.to = nodes.get(edge.target);
    if (!edge.from || !edge.to) return;
    edges.set(edge.id, edge);
    if (EDGE_KINDS.get(edge.kind).sideways) {
      for (const end of new Set([edge.from, edge.to])) end.sideways.push(edge);
    } else {
      edge.from.outputs.push(edge);
      edge.to.inputs.push(edge);
      link(edge.from, edge.to);
    }
  };
  data.nodes.forEach(addNode);
  data.edges.forEach(addEdge);
  for (const metric of data.nodes.filter(isMetric)) {
    for (const read of detailOf(metric).reads) if (read.kind === "join") link(nodes.get(read.node), metric);
  }
  if (data.overlay) layOver(data.overlay, nodes, addNode, addEdge);

  for (const node of upstreamFirst(nodes.values())) {
    if (node.kind !== "derived_metric") continue;
    for (const { from } of node.inputs) node.rank = Math.max(node.rank, from.rank + 1);
  }
  return { nodes, edges, hasMetrics: data.nodes.some(isMetric) };
}

function layOver(overlay, nodes, addNode, addEdge) {
  const [assets, tables, verdicts] = [overlay.assets, overlay.tables, overlay.verdicts].map((part) => new Map(Object.entries(part ?? {})));
  const builds = (asset, target) => {
    const source = `asset:${asset}`;
    if (!nodes.get(target)?.inputs.some((edge) => edge.source === source)) addEdge({ id: JSON.stringify([asset, target]), kind: "builds", source, target });
  };
  for (const [uniqueId, { name, kind }] of assets) {
    const id = `asset:${uniqueId}`;
    if (!nodes.has(id)) addNode({ id, kind: "asset", name, label: name, badges: [], detail: { kind, dbt_unique_id: uniqueId } });
  }
  for (const [uniqueId, { parents }] of assets) for (const parent of new Set(parents)) builds(parent, `asset:${uniqueId}`);
  for (const [table, uniqueId] of tables) builds(uniqueId, table);
  for (const node of nodes.values()) {
    const asset = node.kind === "asset" ? detailOf(node) : null;
    const needsOne = asset ? asset.materialized !== "ephemeral" : node.kind === "table" || isMetric(node);
    node.trust = verdicts.get(node.id) ?? verdicts.get(asset?.dbt_unique_id ?? tables.get(node.id)) ?? (needsOne ? {} : null);
    node.verdict = node.trust && knownVerdict(node.trust.verdict);
  }
}

/** The nodes, each after those of its inputs that are among them. */
function upstreamFirst(nodes) {
  const all = new Set(nodes);
  const waiting = new Map(Array.from(all, (node) => [node, node.inputs.filter((edge) => all.has(edge.from)).length]));
  const order = [...all].filter((node) => !waiting.get(node));
  for (const node of order) {
    for (const { to } of node.outputs) {
      waiting.set(to, waiting.get(to) - 1);
      if (waiting.get(to) === 0) order.push(to);
    }
  }
  return order;
}

/** The starts, and all that `next` leads to from them. A Set's loop sees what is added meanwhile. */
function reachable(starts, next) {
  const found = new Set(starts);
  for (const node of found) for (const other of next(node)) found.add(other);
  return found;
}

const upstreamOf = (starts) => reachable(starts, (node) => node.parents);
const downstreamOf = (starts) => reachable(starts, (node) => node.children);

/** All that is upstream and downstream of a node, with its own joins and the path of its ontology rule. */
function lineageOf(node, graph) {
  // As in `lineage impact`, a table stands for its dbt model too, and a concept for its datasets.
  const starts = node.kind === "table" || node.kind === "concept" ? [node, ...node.parents] : [node];
  const [upstream, downstream] = [upstreamOf([node]), downstreamOf(starts)];
  const path = [...(node.concept?.via ?? []), ...(node.concept?.realized_by ?? [])].map((id) => graph.edges.get(id));
  const edges = new Set([...node.sideways, ...path]);
  const nodes = new Set([...upstream, ...downstream]);
  for (const edge of edges) nodes.add(edge.from).add(edge.to);
  for (const other of upstream) for (const edge of other.inputs) edges.add(edge);
  for (const other of downstream) for (const edge of other.outputs) edges.add(edge);
  for (const metric of [...downstream].filter(isMetric)) for (const edge of joinPathOf(metric, downstream)) edges.add(edge);
  return { nodes, edges, downstream };
}

/** If the metric reads one of `sources` only through a join: the edges that lead from there to it. */
function joinPathOf(metric, sources) {
  if (metric.inputs.some((edge) => sources.has(edge.from)) || !metric.parents.some((parent) => sources.has(parent))) return [];
  const joins = metric.parents.flatMap((parent) => parent.sideways);
  return [...metric.inputs, ...joins.filter((edge) => metric.parents.includes(edge.from) && metric.parents.includes(edge.to))];
}

/** The link that selects a node. `column` selects one of its columns, and `at` its verdict for another partition. */
function hrefOf(node, more = {}) {
  return [fragmentOf(node.id), ...Object.entries(more).map(([key, value]) => `${key}=${encodeURIComponent(value)}`)].join("&");
}

function readHref() {
  const [id, ...more] = location.hash.slice(1).split("&");
  const parts = new URLSearchParams([`id=${id.replaceAll("+", "%2B")}`, ...more].join("&"));
  return { id: parts.get("id"), column: parts.get("column"), at: parts.get("at") };
}
