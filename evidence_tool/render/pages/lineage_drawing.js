// Draws what is in view of a layout, and nothing else, so that the size of the model does not matter.

const OVERSCAN = 160;
const MOST_EDGES = 900;

function drawEdge(kind, { line, head }) {
  return svg("g", { class: `edge edge-${kind}` }, svg("path", { class: "line", d: line }), svg("path", { class: "head", d: head }));
}

function edgeSwatch(kind) {
  return svg("svg", { class: "swatch", "aria-hidden": "true" }, drawEdge(kind, { line: "M1 5H22", head: "M28 5l-7 -3.5v7z" }));
}

class Drawing {
  #cards = new Map();
  #columns = new Map();
  #edges = new Map();
  #lanes = [];

  /** Starts afresh with another layout. */
  setLayout(layout) {
    this.layout = layout;
    this.#cards.clear();
    this.#columns.clear();
    this.#edges.clear();
    this.#lanes = [...groupBy(layout.columns, (column) => column.cards[0].node.kind)].map(([kind, columns]) => {
      const count = columns.reduce((sum, column) => sum + column.cards.length, 0);
      const total = el("span", { class: "muted" }, count.toLocaleString("en"));
      const name = el("div", { class: `kind-${kind}` }, icon(kind), NODE_KINDS.get(kind).lane, total);
      return { start: columns[0].x, end: columns.at(-1).x + columns.at(-1).width, band: el("div"), name };
    });
    setChildren(byId("nodes"));
    setChildren(byId("edges"));
    setChildren(byId("lanes"), this.#lanes.map((lane) => lane.band));
    setChildren(byId("lane-names"), this.#lanes.map((lane) => lane.name));
    const kinds = new Set(layout.routes.map((route) => route.edge.kind));
    const legend = [...EDGE_KINDS].filter(([kind]) => kinds.has(kind));
    setChildren(byId("legend"), legend.map(([kind, { label }]) => el("li", { title: kind }, edgeSwatch(kind), label)));
  }

  /** `lit` holds the `nodes`, and maybe the `edges` and `columns`, that stand out. With none, all look alike. */
  draw(viewport, { selected, column: selectedColumn }, lit) {
    byId("world").style.transform = `translate(${viewport.x}px, ${viewport.y}px) scale(${viewport.scale})`;
    this.#placeLanes(viewport);
    const { left, top, right, bottom } = viewport.area;
    const meets = (from, to) =>
      to.column.x + to.column.width > left - OVERSCAN && from.column.x < right + OVERSCAN &&
      Math.max(from.y, to.y) > top - OVERSCAN && Math.min(from.y, to.y) < bottom + OVERSCAN;

    const cards = this.layout.columns.flatMap((column) => column.cards.filter((slot) => meets(slot, slot)));
    reconcile(this.#cards, cards, byId("nodes"), drawCard);
    for (const [{ node }, card] of this.#cards) {
      card.classList.toggle("is-selected", node === selected);
      card.classList.toggle("is-dim", Boolean(lit) && !lit.nodes.has(node));
      card.ariaCurrent = node === selected ? "true" : null;
    }
    reconcile(this.#columns, cards.filter((slot) => slot.node.shownColumns.length), byId("nodes"), drawColumns);
    for (const [{ node }, list] of this.#columns) {
      list.classList.toggle("is-dim", Boolean(lit) && !lit.nodes.has(node));
      node.shownColumns.forEach((column, index) => {
        list.children[index].classList.toggle("is-lit", Boolean(lit?.columns?.has(column)));
        list.children[index].classList.toggle("is-selected", column === selectedColumn);
      });
    }

    // In a dense bundle, prefer the edges that end in view.
    const ends = (route) => this.#cards.has(route.from) + this.#cards.has(route.to);
    const crosses = ({ from, to, trunk, passed }) => meets(from, to) || (passed > 0 && (meets(from, trunk[0]) || meets(trunk[passed - 1], to)));
    const routes = this.layout.routes.filter(crosses);
    const byEnds = groupBy(routes, ends);
    const drawn = [2, 1, 0].flatMap((count) => byEnds.get(count) ?? []).slice(0, MOST_EDGES);
    reconcile(this.#edges, drawn, byId("edges"), (route) => drawEdge(route.edge.kind, pathsOf(route)));
    const rowToRow = selectedColumn ? drawn.flatMap((route) => columnRoutes(route, lit.columns)).slice(0, MOST_EDGES) : [];
    setChildren(byId("column-edges"), rowToRow.map((route) => drawEdge("column", pathsOf(route))));
    const replaced = new Set(rowToRow.map((route) => route.edge));
    for (const [{ edge }, path] of this.#edges) {
      const isLit = path.classList.toggle("is-lit", Boolean(lit?.edges?.has(edge)) && !replaced.has(edge));
      path.classList.toggle("is-dim", Boolean(lit?.edges) && !isLit);
      if (isLit) byId("edges").append(path); // on top of the dim ones
    }
  }

  #placeLanes({ x, scale, stage }) {
    const onStage = (point) => Math.max(0, Math.min(stage.clientWidth, point * scale + x));
    this.#lanes.forEach(({ start, end, band, name }, index) => {
      const [before, after] = [this.#lanes[index - 1], this.#lanes[index + 1]];
      const [left, right] = [before ? (before.end + start) / 2 : -Infinity, after ? (end + after.start) / 2 : Infinity].map(onStage);
      Object.assign(band.style, { left: `${left}px`, width: `${right - left}px` });
      const nameLeft = Math.max(onStage(start), 12);
      const nameRight = after ? onStage(after.start) - 8 : right;
      Object.assign(name.style, { left: `${nameLeft}px`, width: `${Math.max(0, nameRight - nameLeft)}px` });
    });
  }
}

/** Makes `parent` hold an element for each of `items`, and keeps those that it has. */
function reconcile(elements, items, parent, create) {
  const wanted = new Set(items);
  for (const [item, element] of elements) {
    if (wanted.has(item)) continue;
    element.remove();
    elements.delete(item);
  }
  for (const item of items) if (!elements.has(item)) elements.set(item, parent.appendChild(create(item)));
}
