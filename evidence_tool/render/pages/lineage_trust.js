// The overlay of one partition's verdicts: the bar above the graph, and the top of the panel.

function showTrustBar(graph, onVerdict) {
  const { partition, as_of: asOf } = DATA.overlay;
  const nodes = [...graph.nodes.values()];
  const groups = groupBy(nodes.filter((node) => isTallied(node, graph)), (node) => node.verdict);
  const counts = new Map(Array.from(groups, ([verdict, members]) => [verdict, members.length]));
  setChildren(
    byId("trust"),
    el("p", {}, graph.hasMetrics ? "Metrics for " : "Models for ", el("strong", {}, partition)),
    verdictTally(counts, onVerdict),
    asOf && el("p", { class: "as-of" }, `As of ${asOf.slice(0, 16).replace("T", " ")} UTC`),
  ).hidden = false;
}

const isTallied = (node, graph) => (graph.hasMetrics ? isMetric(node) : node.kind === "asset");

/** For each other partition of an asset that is a cause of some verdict, those causes. */
function otherPartitionsOf(node) {
  const causes = Object.values(DATA.overlay.verdicts ?? {}).flatMap((trust) => trust.causes ?? []);
  const own = causes.filter((cause) => `asset:${cause.asset}` === node.id && cause.partition !== DATA.overlay.partition);
  return groupBy(new Map(own.map((cause) => [JSON.stringify(cause), cause])).values(), (cause) => cause.partition);
}

/** The node's verdict for the page's partition, or for `at` where a cause lies in that one. */
function trustDetails(node, graph, at) {
  if (!node.trust) return null;
  const verdictFor = (verdict, partition) => [verdictLabel(verdict), el("span", { class: "muted" }, ` for ${partition}`)];
  const callout = (verdict, partition, summary) =>
    el("div", { class: `callout is-${verdict}` }, el("p", {}, verdictFor(verdict, partition)), summary && el("p", {}, withCode(summary)));
  const causeList = (title, causes) => section(title, causes.length, longList(causes, (cause) => causeRow(cause, graph), { first: 5 }));
  const others = node.kind === "asset" ? otherPartitionsOf(node) : new Map();
  if (others.has(at)) {
    const worst = [...VERDICTS.keys()].find((verdict) => others.get(at).some((cause) => knownVerdict(cause.verdict) === verdict));
    const back = el("a", { href: hrefOf(node) }, verdictFor(node.verdict, DATA.overlay.partition));
    return [callout(worst, at), causeList("Causes", others.get(at)), section("On this page's partition", null, back)];
  }
  const { summary = "There is no evidence for this partition.", causes = [] } = node.trust;
  const elsewhere = [...others.values()].flat().filter((cause) => !causes.some((own) => own.asset === cause.asset && own.partition === cause.partition));
  return [callout(node.verdict, DATA.overlay.partition, summary), causeList("Causes", causes), causeList("Other partitions at fault", elsewhere)];
}

function causeRow({ asset, partition, verdict, reason, checks = [] }, graph) {
  const node = graph.nodes.get(`asset:${asset}`);
  const name = node ? el("a", { href: hrefOf(node, partition === DATA.overlay.partition ? {} : { at: partition }) }, node.name) : asset;
  return el(
    "div",
    { class: "field check" },
    verdictGlyph(verdict),
    el(
      "div",
      { class: "stack" },
      el("div", {}, el("strong", {}, name), " ", el("span", { class: "muted" }, partition), !checks.length && el("p", {}, withCode(reason ?? ""))),
      checks.map(checkRow),
    ),
  );
}
