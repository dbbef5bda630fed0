// The page's state, and the controls that change it.

const LARGE = 150; // nodes. In a larger graph a selection's lineage is scattered, so Focus starts on.

const graph = buildGraph(DATA);
const ownNodes = [...graph.nodes.values()].filter((node) => node.kind !== "asset");
const foldable = ownNodes.filter((node) => node.inputs.some((edge) => edge.kind === "builds"));
const state = { selected: null, previous: null, query: "", verdict: null, isFocused: ownNodes.length > LARGE, unfolded: new Set() };
const drawing = new Drawing();
const viewport = new Viewport(byId("stage"), byId("thumb"), () => drawing.draw(viewport, state.selected, lit));
let lit = null;
let matches = null;

function findMatches() {
  const words = state.query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length && !state.verdict) return null;
  const hasWords = (text) => words.every((word) => text.includes(word));
  const hasVerdict = (node) => !state.verdict || (isMetric(node) && node.verdict === state.verdict);
  return [...graph.nodes.values()].filter((node) => hasVerdict(node) && hasWords(`${node.name}\n${node.label}`.toLowerCase()));
}

/** The selection's lineage if it is in focus; else the matches and what they come from; else everything. */
function nodesToShow(lineage) {
  const assets = upstreamOf([...state.unfolded, ...(matches ?? []).filter((node) => node.kind === "asset")]);
  let wanted = null;
  if (lineage && state.isFocused) wanted = lineage.nodes;
  else if (matches) wanted = new Set([...upstreamOf(matches), ...(lineage?.nodes ?? [])]);
  const isOpen = (node) => node.kind !== "asset" || assets.has(node) || node === state.selected;
  return [...graph.nodes.values()].filter((node) => isOpen(node) && (!wanted || wanted.has(node)));
}

function update() {
  matches = findMatches();
  const lineage = state.selected && lineageOf(state.selected, graph);
  lit = lineage ?? (matches && { nodes: new Set(matches) });
  const shown = nodesToShow(lineage);
  const slots = drawing.layout?.slots;
  if (slots?.size !== shown.length || !shown.every((node) => slots.has(node))) {
    drawing.setLayout(layOut(shown, byId("stage").clientWidth - 2 * MARGIN));
    viewport.size = drawing.layout;
    viewport.isFitted = true;
  }
  showStatus(shown);
  frame();
}

/** Fits the layout unless the reader has moved it, and keeps the selection in sight. */
function frame() {
  const { slots, columns } = drawing.layout;
  if (viewport.isFitted) viewport.fit(SCALES.legible);
  // A hub sits midway down its thousands of metrics, far from the top. On leaving a focus, stay where it was.
  const hub = columns.find((column) => column.rank === 1)?.cards.find((slot) => slot.after.length);
  const anchor = slots.get(state.selected) ?? (viewport.isFitted && !matches && (slots.get(state.previous) ?? hub));
  if (anchor) viewport.reveal(anchor);
  else viewport.refresh();
}

function showStatus(shown) {
  const isPartial = state.selected && state.isFocused;
  const found = matches && `${matches.length.toLocaleString("en")} found`;
  byId("status").textContent = isPartial ? `${counted(shown.length, "node")} in focus` : found;
  byId("focus").ariaPressed = String(state.isFocused);
  if (byId("unfold")) byId("unfold").ariaPressed = String(state.unfolded.size === foldable.length);
  const [title, advice] = ownNodes.length
    ? ["Nothing matches", "Try a part of a name or of a label."]
    : ["This model has no metrics yet", "Declare semantic models and metrics, and write this page again."];
  setChildren(byId("empty"), el("strong", {}, title), advice).hidden = shown.length > 0;
}

function showSelection() {
  const node = state.selected;
  if (!node) return hidePanel();
  const toggle = () => {
    if (!state.unfolded.delete(node)) state.unfolded.add(node);
    showSelection();
    update();
    byId("fold").focus();
  };
  const fold = foldable.includes(node) ? { isOpen: state.unfolded.has(node), toggle } : null;
  showDetails(node, graph, { onClose: () => select(null), trust: trustDetails(node, graph, fold) });
}

function followFragment() {
  const node = graph.nodes.get(readFragment()) ?? null;
  if (drawing.layout && node === state.selected) return;
  [state.previous, state.selected] = [state.selected, node];
  if (node?.kind === "asset" && !drawing.layout?.slots.has(node)) {
    const built = downstreamOf([node]);
    for (const table of foldable) if (built.has(table)) state.unfolded.add(table);
  }
  showSelection();
  update();
}

function select(node) {
  if (node === state.selected) return;
  location.hash = node ? fragmentOf(node.id) : "";
  followFragment();
}

function setFilter(change) {
  Object.assign(state, change);
  if (state.selected) select(null);
  else update();
}

function toggleFocus() {
  state.isFocused = !state.isFocused;
  update();
}

function toggleAllFolds() {
  state.unfolded = new Set(state.unfolded.size === foldable.length ? [] : foldable);
  showSelection();
  update();
}

/** Left and right follow the nearest edge. Up and down stay in the column. */
function step(dx, dy) {
  const { slots, columns } = drawing.layout;
  const here = slots.get(state.selected);
  let choices;
  if (!here) choices = columns[0]?.cards ?? [];
  else if (dy) choices = here.column.cards.filter((slot) => (slot.y - here.y) * dy > 0);
  else choices = (dx < 0 ? here.node.inputs.map((edge) => edge.from) : here.node.outputs.map((edge) => edge.to)).map((node) => slots.get(node));
  const distance = (slot) => Math.abs(slot.y - (here?.y ?? viewport.area.top)) + Math.abs(slot.column.x - (here?.column.x ?? 0));
  const [nearest] = choices.filter(Boolean).sort((a, b) => distance(a) - distance(b));
  if (nearest) select(nearest.node);
}

const ARROWS = new Map([["ArrowLeft", [-1, 0]], ["ArrowRight", [1, 0]], ["ArrowUp", [0, -1]], ["ArrowDown", [0, 1]]]);
const KEYS = new Map([
  ["/", () => byId("filter").select()],
  ["f", toggleFocus],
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
    if (event.key !== "Enter" || !matches?.length) return;
    select(matches.find((node) => node.name.toLowerCase() === state.query.trim().toLowerCase()) ?? matches[0]);
    byId("stage").focus();
  } else if (arrow && event.shiftKey) viewport.pan(arrow[0] * -120, arrow[1] * -120);
  else if (arrow) step(...arrow);
  else if (KEYS.has(event.key.toLowerCase())) KEYS.get(event.key.toLowerCase())();
  else return;
  event.preventDefault();
}

function start() {
  startShell();
  const count = (test, noun) => ownNodes.some(test) && counted(ownNodes.filter(test).length, noun);
  const kinds = ["table", "dataset", "concept"].map((kind) => count((node) => node.kind === kind, kind));
  byId("summary").textContent = [...kinds, count(isMetric, "metric")].filter(Boolean).join(" · ");
  if (DATA.overlay) showTrustBar(graph, { onVerdict: (verdict) => setFilter({ verdict }), onUnfoldAll: toggleAllFolds });

  byId("filter").addEventListener("input", (event) => setFilter({ query: event.target.value }));
  byId("focus").addEventListener("click", toggleFocus);
  for (const [id, key] of [["zoom-in", "+"], ["zoom-out", "-"], ["fit", "0"]]) byId(id).addEventListener("click", KEYS.get(key));
  byId("stage").addEventListener("click", (event) => event.target.closest(".node") || select(null));
  byId("nodes").addEventListener("focusin", ({ target }) => {
    if (target.matches(":focus-visible")) viewport.reveal(drawing.layout.slots.get(graph.nodes.get(target.dataset.id)));
  });
  addEventListener("keydown", onKey);
  addEventListener("hashchange", followFragment);
  followFragment();
  new ResizeObserver(frame).observe(byId("stage"));
}

start();
