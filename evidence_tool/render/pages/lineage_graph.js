// The graph as linked objects, with the overlay's dbt assets and verdicts, and the walks over it.

const NODE_KINDS = new Map([
  ["asset", { lane: "dbt models and sources", noun: "dbt asset", rank: -1 }],
  ["table", { lane: "Tables", noun: "Table", rank: 0 }],
  ["dataset", { lane: "Datasets", noun: "Dataset", rank: 1 }],
  ["concept", { lane: "Concepts", noun: "Concept", rank: 2 }],
  ["atomic_metric", { lane: "Atomic metrics", noun: "Atomic metric", rank: 3 }],
  ["derived_metric", { lane: "Derived metrics", noun: "Derived metric", rank: 4 }],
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
]);

const isMetric = (node) => node.kind.endsWith("_metric");

/** A node's `detail`, which the page holds as numbers of shared values. */
function detailOf({ kind, detail }) {
  if (!Array.isArray(detail)) return detail;
  return Object.fromEntries(DATA.detailKeys[kind].map((key, index) => [key, DATA.detailValues[detail[index]]]));
}

/** Links the nodes and edges of `data` to each other, in place. */
function buildGraph(data) {
  const nodes = new Map();
  const edges = new Map();
  const addNode = (node) => {
    nodes.set(node.id, Object.assign(node, { rank: NODE_KINDS.get(node.kind).rank, inputs: [], outputs: [], sideways: [] }));
  };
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
    }
  };
  data.nodes.forEach(addNode);
  data.edges.forEach(addEdge);
  if (data.overlay) layOver(data.overlay, nodes, addNode, addEdge);

  for (const node of upstreamFirst(nodes.values())) {
    if (node.kind !== "derived_metric") continue;
    for (const { from } of node.inputs) node.rank = Math.max(node.rank, from.rank + 1);
  }
  return { nodes, edges };
}

function layOver(overlay, nodes, addNode, addEdge) {
  const [assets, tables, verdicts] = [overlay.assets, overlay.tables, overlay.verdicts].map((part) => new Map(Object.entries(part ?? {})));
  const builds = (asset, target) => addEdge({ id: JSON.stringify([asset, target]), kind: "builds", source: `asset:${asset}`, target });
  for (const [uniqueId, { name, kind }] of assets) {
    addNode({ id: `asset:${uniqueId}`, kind: "asset", name, label: name, badges: [], detail: { kind, uniqueId } });
  }
  for (const [uniqueId, { parents }] of assets) for (const parent of new Set(parents)) builds(parent, `asset:${uniqueId}`);
  for (const [table, uniqueId] of tables) builds(uniqueId, table);
  for (const node of nodes.values()) {
    const needsOne = node.kind !== "dataset" && node.kind !== "concept";
    node.trust = verdicts.get(node.id) ?? verdicts.get(node.detail.uniqueId ?? tables.get(node.id)) ?? (needsOne ? {} : null);
    node.verdict = node.trust && knownVerdict(node.trust.verdict);
  }
}

/** The nodes, each after all of its inputs. */
function upstreamFirst(nodes) {
  const waiting = new Map(Array.from(nodes, (node) => [node, node.inputs.length]));
  const order = [...waiting.keys()].filter((node) => !node.inputs.length);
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

const upstreamOf = (starts) => reachable(starts, (node) => node.inputs.map((edge) => edge.from));
const downstreamOf = (starts) => reachable(starts, (node) => node.outputs.map((edge) => edge.to));

/** All that is upstream and downstream of a node, with its own joins and the path of its ontology rule. */
function lineageOf(node, graph) {
  const joinedOnTheWay = (each) => (isMetric(each) ? detailOf(each).reads.filter((read) => read.kind === "join") : []);
  const passed = [...upstreamOf([node])].flatMap(joinedOnTheWay).map((read) => graph.nodes.get(read.node));
  const [upstream, downstream] = [upstreamOf([node, ...passed]), downstreamOf([node])];
  const path = [...(node.concept?.via ?? []), ...(node.concept?.realized_by ?? [])].map((id) => graph.edges.get(id));
  const edges = new Set([...node.sideways, ...path]);
  const nodes = new Set([...upstream, ...downstream]);
  for (const edge of edges) nodes.add(edge.from).add(edge.to);
  for (const each of upstream) for (const edge of each.inputs) edges.add(edge);
  for (const each of downstream) for (const edge of each.outputs) edges.add(edge);
  return { nodes, edges };
}
