// The page's state, and the controls that change it.

const LARGE = 150; // nodes. In a larger graph a selection's lineage is scattered, so Focus starts on.

const graph = buildGraph(DATA);
const allNodes = [...graph.nodes.values()];
const ownNodes = allNodes.filter((node) => node.kind !== "asset" || !graph.hasMetrics);
const foldable = allNodes.filter((node) => node.kind === "table" && node.parents.length);
const focusSetting = `focus.${location.pathname}`;
const state = {
  selected: null,
  column: null, // of the selected asset
  at: null, // another partition than the page's
  previous: null,
  query: "",
  verdict: null,
  isFocused: (stored("sessionStorage", focusSetting) ?? String(ownNodes.length > LARGE)) === "true",
  showsModels: !graph.hasMetrics,
  unfolded: new Set(), // tables whose dbt models are shown
  opened: new Set(), // nodes whose columns are shown
};
const drawing = new Drawing();
const walk = new Walk();
const viewport = new Viewport(byId("stage"), byId("thumb"), draw);
let lit = null;
let matches = null;

function draw() {
  drawing.draw(viewport, state, lit);
  // The card or link that had the keyboard's focus may be gone.
  if (document.activeElement === document.body) byId("stage").focus({ preventScroll: true });
}

/** `{ nodes, columns }`. A node matches by its own name, or else by a column's. */
function findMatches() {
  const words = state.query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length && !state.verdict) return null;
  const hasWords = (text) => words.every((word) => text.toLowerCase().includes(word));
  const candidates = allNodes.filter((node) => !state.verdict || (isTallied(node, graph) && node.verdict === state.verdict));
  const named = new Set(candidates.filter((node) => hasWords(`${node.name}\n${node.label}`)));
  const others = candidates.filter((node) => !named.has(node)).flatMap((node) => [...columnsOf(node).values()]);
  const columns = others.filter((column) => hasWords(`${column.node.name}.${column.name}`));
  return { nodes: new Set([...named, ...columns.map((column) => column.node)]), columns: new Set(columns), count: named.size + columns.length };
}

/** The node or column whose name is exactly the filter's text, or else the first that matches. */
function bestMatch() {
  const text = state.query.trim().toLowerCase();
  const columns = [...matches.columns];
  const isExact = (item) => [item.name, `${item.node?.name}.${item.name}`].some((name) => name.toLowerCase() === text);
  const [first] = matches.nodes;
  return [...matches.nodes, ...columns].find(isExact) ?? columns.find((column) => column.node === first) ?? first;
}

const selectedLineage = () => state.selected && (state.column ? columnLineageOf(state.column, graph) : lineageOf(state.selected, graph));

/** The selection's lineage if it is in focus; else the matches and what they come from; else everything. */
function nodesToShow(lineage) {
  const found = [...(matches?.nodes ?? [])];
  const assets = upstreamOf([...state.unfolded, ...found.filter((node) => node.kind === "asset")]);
  if (["asset", "exposure"].includes(state.selected?.kind)) for (const node of lineage.nodes) assets.add(node);
  let wanted = null;
  if (lineage && state.isFocused) wanted = lineage.nodes;
  else if (matches) wanted = new Set([...upstreamOf(found), ...(lineage?.nodes ?? [])]);
  const isExposed = (node) => node.children.some((child) => child.kind === "exposure");
  const isOpen = (node) => node.kind !== "asset" || state.showsModels || assets.has(node) || isExposed(node);
  return allNodes.filter((node) => isOpen(node) && (!wanted || wanted.has(node)));
}

function update() {
  matches = findMatches();
  const lineage = selectedLineage();
  lit = lineage ?? matches;
  const shown = nodesToShow(lineage);
  const hasOtherColumns = chooseColumns(shown, state.opened, lit?.columns ?? []);
  const slots = drawing.layout?.slots;
  const isNew = hasOtherColumns || slots?.size !== shown.length || !shown.every((node) => slots.has(node));
  if (isNew) {
    drawing.setLayout(layOut(shown, byId("stage").clientWidth - 2 * MARGIN));
    viewport.size = drawing.layout;
    viewport.isFitted = true;
  }
  showStatus(shown);
  frame(isNew);
}

/** Fits the layout unless the reader has moved it or only opened the panel, and keeps the selection in sight. */
function frame(isNewLayout) {
  const { slots, columns } = drawing.layout;
  if (viewport.isFitted && (isNewLayout || !state.selected)) viewport.fit(SCALES.legible);
  else if (viewport.isFitted && viewport.x > MARGIN) viewport.centre();
  // A hub sits midway down its thousands of metrics, far from the top. On leaving a focus, stay where it was.
  const hub = columns.find((column) => column.rank === 1)?.cards.find((slot) => slot.after.length);
  const match = matches && bestMatch();
  const resting = matches ? slots.get(match?.node ?? match) : (slots.get(state.previous) ?? hub);
  const anchor = slots.get(state.selected) ?? (viewport.isFitted && resting);
  if (anchor) viewport.reveal(anchor);
  else viewport.refresh();
}

function showStatus(shown) {
  const isPartial = state.selected && state.isFocused;
  const found = matches && `${matches.count.toLocaleString("en")} found`;
  byId("status").textContent = isPartial ? `${counted(shown.length, "node")} in focus` : found;
  byId("focus").ariaPressed = String(state.isFocused);
  byId("unfold").ariaPressed = String(state.showsModels);
  const [title, advice] = ownNodes.length
    ? ["Nothing matches", "Try a part of a name, a label or a column."]
    : ["This model has no metrics yet", "Declare semantic models and metrics, and write this page again."];
  setChildren(byId("empty"), el("strong", {}, title), advice).hidden = shown.length > 0;
}

/** A button of the panel that puts the selection into `members`, or takes it out. */
function foldButton(id, members, iconName, what) {
  const node = state.selected;
  const onclick = () => {
    if (!members.delete(node)) members.add(node);
    showSelection();
    update();
    byId(id).focus();
  };
  return el("button", { id, class: "button", onclick }, icon(iconName), `${members.has(node) ? "Hide" : "Show"} ${what}`);
}

function showSelection() {
  const node = state.selected;
  if (!node) return hidePanel();
  const common = { onClose: () => select(null), lineage: selectedLineage() };
  if (state.column) return showColumnDetails(state.column, graph, common);
  const actions = [
    foldable.includes(node) && !state.showsModels && foldButton("fold", state.unfolded, "asset", "the dbt models behind it"),
    node.kind === "asset" && columnsOf(node).size > 0 && foldButton("open", state.opened, "column", "its columns"),
  ];
  showDetails(node, graph, { ...common, trust: trustDetails(node, graph, state.at), actions: actions.filter(Boolean) });
}

function followFragment() {
  const href = readHref();
  const node = graph.nodes.get(href.id) ?? null;
  const column = (node?.kind === "asset" && columnsOf(node).get(href.column)) || null;
  const lost = node ? href.column && !column && `${node.name}.${href.column}` : href.id;
  setChildren(byId("notice"), "This link is to ", codeText(lost), ", which is not in this graph. It may have been renamed or removed.").hidden = !lost;
  if (drawing.layout && node === state.selected && column === state.column && href.at === state.at) return;
  Object.assign(state, { previous: state.selected, selected: node, column, at: href.at });
  showSelection();
  update();
}

/** `item` is a node, a column or null. */
function select(item) {
  location.hash = !item ? "" : item.node ? columnHref(item) : hrefOf(item);
  followFragment();
}

function setFilter(change) {
  Object.assign(state, change);
  if (state.selected) select(null);
  else update();
}

function toggleFocus() {
  state.isFocused = !state.isFocused;
  stored("sessionStorage", focusSetting, state.isFocused);
  update();
}

function toggleModels() {
  if (byId("unfold").hidden) return;
  state.showsModels = !state.showsModels;
  state.unfolded.clear();
  showSelection();
  update();
}

function step(arrow) {
  const { selected } = state;
  const isPeer = (node) => node.kind === selected.kind && node.rank === selected.rank && (!matches || matches.nodes.has(node) || node === selected);
  const peers = selected && state.isFocused && allNodes.filter(isPeer);
  const next = walk.next(selected, arrow, drawing.layout, viewport.area.top, peers);
  if (next) select(next);
}

/** The first click of two moves the graph or opens the panel, so the second would hit something else. */
function ignoreSecondClicks() {
  let wasOnCard = false;
  const onClick = (event) => {
    if (event.detail < 2) wasOnCard = Boolean(event.target.closest("#nodes"));
    else if (wasOnCard) (event.preventDefault(), event.stopPropagation());
  };
  addEventListener("click", onClick, true);
}

const ARROWS = new Map([["ArrowLeft", [-1, 0]], ["ArrowRight", [1, 0]], ["ArrowUp", [0, -1]], ["ArrowDown", [0, 1]]]);
const KEYS = new Map([
  ["/", () => byId("filter").select()],
  ["f", toggleFocus],
  ["m", toggleModels],
  ["c", () => byId("open")?.click()],
  ["+", () => viewport.zoom(1.25)],
  ["=", () => viewport.zoom(1.25)],
  ["-", () => viewport.zoom(0.8)],
  ["0", () => viewport.fit()],
]);

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const filter = byId("filter");
  const arrow = !byId("panel").contains(event.target) && ARROWS.get(event.key);
  if (event.key === "Escape") {
    if (state.selected && event.target !== filter) select(null);
    else setFilter({ query: (filter.value = "") });
    byId("stage").focus();
  } else if (event.target === filter) {
    if (event.key !== "Enter" || !matches?.count) return;
    select(bestMatch());
    byId("stage").focus();
  } else if (arrow && event.shiftKey) viewport.pan(arrow[0] * -120, arrow[1] * -120);
  else if (arrow) step(arrow);
  else if (KEYS.has(event.key.toLowerCase())) KEYS.get(event.key.toLowerCase())();
  else return;
  event.preventDefault();
}

function start() {
  startShell();
  const count = (test, noun) => allNodes.some(test) && counted(allNodes.filter(test).length, noun);
  const ofKind = (kind, noun = kind) => count((node) => node.kind === kind, noun);
  const counts = [ofKind("asset", "dbt asset"), ofKind("table"), ofKind("dataset"), ofKind("concept"), count(isMetric, "metric"), ofKind("exposure")];
  byId("unfold").hidden = ownNodes.length === allNodes.length;
  byId("summary").textContent = counts.filter(Boolean).join(" · ");
  if (DATA.overlay) showTrustBar(graph, (verdict) => setFilter({ verdict }));

  byId("filter").addEventListener("input", (event) => setFilter({ query: event.target.value }));
  byId("focus").addEventListener("click", toggleFocus);
  byId("unfold").addEventListener("click", toggleModels);
  for (const [id, key] of [["zoom-in", "+"], ["zoom-out", "-"], ["fit", "0"]]) byId(id).addEventListener("click", KEYS.get(key));
  byId("stage").addEventListener("click", (event) => event.target.closest("#nodes") || select(null));
  byId("nodes").addEventListener("focusin", ({ target }) => {
    if (target.matches(":focus-visible")) viewport.reveal(drawing.layout.slots.get(graph.nodes.get(target.closest("[data-id]").dataset.id)));
  });
  ignoreSecondClicks();
  addEventListener("keydown", onKey);
  addEventListener("hashchange", followFragment);
  followFragment();
  new ResizeObserver(() => frame(false)).observe(byId("stage"));
}

start();
