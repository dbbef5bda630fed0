// The overlay of one partition's verdicts: the bar above the graph, and the top of the panel.

function showTrustBar(graph, { onVerdict, onUnfoldAll }) {
  const nodes = [...graph.nodes.values()];
  const groups = groupBy(nodes.filter(isMetric), (node) => node.verdict);
  const counts = new Map(Array.from(groups, ([verdict, metrics]) => [verdict, metrics.length]));
  const unfold = el("button", { id: "unfold", class: "button no-print", "aria-pressed": "false", onclick: onUnfoldAll }, icon("asset"), "dbt models");
  setChildren(
    byId("trust"),
    el("p", {}, "Metrics for ", el("strong", {}, DATA.overlay.partition)),
    verdictTally(counts, onVerdict),
    nodes.some((node) => node.kind === "asset") && unfold,
  ).hidden = false;
}

/** `fold` is `{ isOpen, toggle }` for a table with dbt assets behind it. */
function trustDetails(node, graph, fold) {
  if (!node.trust) return null;
  const { summary = "There is no evidence for this partition.", causes = [] } = node.trust;
  const heading = el("p", {}, verdictLabel(node.verdict), el("span", { class: "muted" }, ` for ${DATA.overlay.partition}`));
  const foldText = `${fold?.isOpen ? "Hide" : "Show"} the dbt models behind it`;
  return [
    el("div", { class: `callout is-${node.verdict}` }, heading, summary && el("p", {}, summary)),
    section("Causes", causes.length, longList(causes, (cause) => causeRow(cause, graph), { first: 5 })),
    fold && el("button", { id: "fold", class: "button", onclick: fold.toggle }, icon("asset"), foldText),
  ];
}

function causeRow({ asset, partition, verdict, reason, checks = [] }, graph) {
  const node = graph.nodes.get(`asset:${asset}`);
  const name = node ? el("a", { href: fragmentOf(node.id) }, node.name) : asset;
  return el(
    "div",
    { class: "field check" },
    verdictGlyph(verdict),
    el(
      "div",
      { class: "stack" },
      el("div", {}, el("strong", {}, name), " ", el("span", { class: "muted" }, partition), !checks.length && el("p", {}, reason)),
      checks.map(checkRow),
    ),
  );
}
