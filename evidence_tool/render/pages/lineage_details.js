// What the panel says about each kind of node.

const SHAPES = {
  aggregate: "One aggregate",
  average: "An average",
  sum: "A sum of terms",
  ratio: "A ratio",
  product: "A product",
  window: "A window",
  other: "Other arithmetic",
};
const ADDITIVITIES = { additive: "Yes", semi_additive: "Yes, but not over time", non_additive: "No" };
const ATTRIBUTIONS = { terms: "Term by term", mix_and_rate: "By mix and rate", factors: "By factor", none: "Cannot be attributed" };
const MAPPINGS = {
  table: "Has a dataset of its own",
  denormalized: "Lies in another concept's rows",
  unmapped: "Is not mapped to any data",
};

const MULTIPLICITIES = new Map([["ManyToOne", ["to one", "from many"]], ["OneToOne", ["to one", "from one"]]]); // outward, inward

const codeText = (text) => text && el("code", {}, text);
/** A message of the tool's, in which backticks mark names. */
const withCode = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? codeText(part) : part));
const asJson = (value) => (value == null || typeof value === "string" ? value : JSON.stringify(value, null, 2));
const chipList = (names) => longList(names, (name) => el("span", { class: "chip" }, name), { first: 24, className: "chips" });
const codeList = (names) => longList(names, codeText, { className: "tight" });

function showDetails(node, graph, { onClose, trust, lineage, actions }) {
  const detail = detailOf(node);
  const eyebrow = el("p", { class: `eyebrow kind-${node.kind}` }, icon(node.kind), NODE_KINDS.get(node.kind).noun);
  const [about, more] = (isMetric(node) ? metricDetails : DETAILS[node.kind])(detail, node, graph);
  showPanel(
    { eyebrow, title: node.label, subtitle: node.label !== node.name && node.name, onClose },
    trust,
    detail.description && el("p", {}, detail.description),
    warningsCallout(detail.warnings),
    actions.length > 0 && el("div", { class: "actions" }, actions),
    about,
    linkSection("Upstream", node.inputs, (edge) => flowLink(edge, edge.from)),
    linkSection("Downstream", node.outputs, (edge) => flowLink(edge, edge.to)),
    linkSection(node.kind === "concept" ? "Relationships" : "Joins", node.sideways, (edge) => sidewaysLink(edge, node)),
    affectedSections(node, lineage.downstream),
    more,
    (detail.extensions ?? []).map(({ vendor, data }) => section("Extension", vendor, codeBlock(asJson(data)))),
  );
}

function warningsCallout(warnings = []) {
  const line = (text) => el("p", {}, withCode(`${text[0].toUpperCase()}${text.slice(1)}.`));
  return warnings.length > 0 && el("div", { class: "callout is-note" }, el("strong", {}, "Not understood"), longList(warnings, line));
}

function affectedSections(node, downstream) {
  const list = (title, test) => linkSection(title, [...downstream].filter((other) => other !== node && test(other)), (other) => nodeLink(other));
  return [!isMetric(node) && list("Metrics affected", isMetric), list("Exposures affected", (other) => other.kind === "exposure")];
}

function linkSection(title, items, draw) {
  return section(title, items.length, longList(items, draw, { className: "links" }));
}

function nodeLink(node, how, remark) {
  return el(
    "a",
    { class: `link kind-${node.kind}`, href: hrefOf(node) },
    node.verdict ? verdictGlyph(node.verdict) : icon(node.kind),
    el("div", { class: "text" }, node.name, remark && el("p", {}, remark)),
    how,
  );
}

function flowLink(edge, other) {
  const reads = (detailOf(edge.to).reads ?? []).filter((read) => read.node === edge.source && read.kind === edge.kind);
  const times = reads.filter((read) => read.windows).map((read) => read.windows.map(windowText).join(", then "));
  const how = [el("span", { class: "how" }, EDGE_KINDS.get(edge.kind).label), edgeSwatch(edge.kind)];
  return nodeLink(other, how, [...new Set(times)].join("; "));
}

function windowText({ kind, count = 0, grain = "period", reset }) {
  const length = counted(Math.abs(count), grain);
  const offset = `${length} ${count < 0 ? "later" : "earlier"}`;
  const phrases = {
    offset,
    compare: `now and ${offset}`,
    trailing: `the last ${length}`,
    periods: `the last ${length}${reset ? ` within the ${reset}` : ""}`,
    leading: `the next ${length}`,
    period_start: `at the start of the ${grain}`,
    earlier: reset ? `${reset} to date` : "all time to date",
    later: "all later time",
    all: "all time",
  };
  return phrases[kind];
}

function sidewaysLink(edge, node) {
  const isOutward = edge.from === node;
  const other = isOutward ? edge.to : edge.from;
  if (edge.kind === "join") {
    const remark = `${edge.id.slice("join:".length)}: ${edge.from.name} (${edge.source_columns.join(", ")}) → ${edge.to.name} (${edge.target_columns.join(", ")})`;
    return nodeLink(other, el("span", { class: "how" }, isOutward ? "to one" : "from many"), remark + (edge.implied ? " (implied)" : ""));
  }
  const joins = edge.realized_by.map((id) => id.slice("join:".length)).join(", ");
  const remark = [`${edge.from.name}.${edge.name}`, !isOutward && `→ ${edge.to.name}`, edge.role !== edge.to.name && `as ${edge.role}`, joins && `by ${joins}`];
  const how = (MULTIPLICITIES.get(edge.multiplicity) ?? ["to", "from"])[isOutward ? 0 : 1];
  return nodeLink(other, el("span", { class: "how" }, how), remark.filter(Boolean).join(" "));
}

function conversionText({ entity, window, calculation }) {
  const share = calculation === "conversions" ? "" : ", as a share of the base events";
  return `Conversions that follow a base event of the same ${entity ?? "entity"}${window ? ` within ${window}` : ""}${share}`;
}

function metricDetails(detail, { concept }, graph) {
  const { shape, additivity, attribution } = detail.semantics;
  const { dimensions } = detail;
  const via = (concept?.via ?? []).map((id) => graph.edges.get(id));
  const about = [
    section("Definition", detail.dialect, codeBlock(detail.expression)),
    section("Filters", null, detail.filters.map(codeBlock)),
    factList([
      ["Counts", detail.window?.type === "conversion" && conversionText(detail.window)],
      ["Shape", SHAPES[shape]],
      ["Adds up", ADDITIVITIES[additivity]],
      ["Attribution", shape !== "unknown" && ATTRIBUTIONS[attribution]],
      ["Time", codeText(detail.time_dimension)],
      ["Measures", codeText(concept?.measure)],
      ["Grouped by", concept?.group_by],
    ]),
    linkSection("Via", via, (edge) => sidewaysLink(edge, edge.from)),
  ];
  const more = [
    section("Physical columns", detail.columns.length, codeList(detail.columns)),
    section("Dimensions", dimensions.length, dimensionGroups(dimensions, detail.dimension_roles, graph)),
    section("Window", null, codeBlock(asJson(detail.window))),
    section("Derivation", null, codeBlock(asJson(detail.derive))),
    section("Parameters", null, codeBlock(asJson(detail.parameters))),
  ];
  return [about, more];
}

function dimensionGroups(dimensions, roles, graph) {
  const datasetOf = (path) => {
    let dot = path.indexOf(".");
    while (dot >= 0 && !graph.nodes.has(`dataset:${path.slice(0, dot)}`)) dot = path.indexOf(".", dot + 1);
    return path.slice(0, dot);
  };
  const draw = ([dataset, paths]) => {
    const joins = Object.hasOwn(roles, dataset) && roles[dataset].map((id) => id.slice("join:".length)).join(" or ");
    const link = el("a", { href: fragmentOf(`dataset:${dataset}`) }, dataset);
    const heading = el("p", {}, link, joins && el("span", { class: "muted" }, ` by ${joins}`));
    return el("div", { class: "tight" }, heading, chipList(paths.map((path) => path.slice(dataset.length + 1))));
  };
  return longList([...groupBy(dimensions, datasetOf)], draw, { first: 6 });
}

function fieldRow({ name, label, description, expression, columns, is_time }) {
  return el(
    "div",
    { class: "field" },
    el("strong", {}, name),
    label !== name && el("span", { class: "muted" }, ` ${label}`),
    is_time && [" ", badgeChip("time_dimension")],
    description && el("p", {}, description),
    expression !== name && codeText(`= ${expression}`),
    columns.map((column) => el("code", { class: "muted" }, column)),
  );
}

// For each other kind: what goes above the links, and what goes below them.
const DETAILS = {
  asset: (detail, node) => [
    factList([["Kind", detail.kind], ["Built as", detail.materialized], ["Table", codeText(detail.parts?.join("."))], ["dbt id", codeText(detail.dbt_unique_id)]]),
    linkSection("Columns", [...columnsOf(node).values()], (column) => columnLink(column, false)),
  ],
  exposure: (detail) => [factList([["Type", detail.type], ["Owner", detail.owner], ["dbt id", codeText(detail.dbt_unique_id)]])],
  table: (detail) => [factList([["dbt id", codeText(detail.dbt_unique_id)]])],
  dataset: (detail) => [
    [
      section("Query", null, codeBlock(detail.source.formatted ?? detail.source.query)),
      factList([
        ["Table", codeText(detail.source.table)],
        ["Primary key", codeText(detail.primary_key.join(", ")) || "None declared"],
        ["Unique keys", codeText(detail.unique_keys.map((key) => key.join(", ")).join("; "))],
        ["Time", codeText(detail.time_dimension)],
      ]),
    ],
    section("Fields", detail.fields.length, longList(detail.fields, fieldRow, { first: 30 })),
  ],
  concept: (detail) => [
    factList([
      ["Mapping", MAPPINGS[detail.mapping]],
      ["Identified by", codeText(detail.identify_by.join(", "))],
      ["Stored in", codeList(detail.columns ?? [])],
      ["Extends", detail.extends.join(", ")],
    ]),
    section("Properties", detail.properties.length, chipList(detail.properties)),
  ],
};
