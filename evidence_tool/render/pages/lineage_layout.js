// Places a set of nodes in columns, and routes the edges among them.

const ROW_GAP = 14;
const PART_GAP = 30;
const COLUMN_GAP = { least: 68, most: 150 };
const WIDE_FAN = 14; // from this many edges on, a fan is drawn as one stem with branches
const ARC_ROOM = 44; // more between two columns where joins or relationships arc
const FAR = 700; // over a greater height, a curve is too steep to follow
const MOST_FOR_THOROUGH = 600; // slots; up to here it is cheap to count crossings and to try swaps
const MOST_PASSAGES = 30000; // past this, long edges run straight behind the cards

/** Gives `{ columns, slots, routes, width, height }`, spread out to `room` if it is narrower. */
function layOut(nodes, room) {
  const ranks = rankNodes(nodes);
  const columns = [...new Set(ranks.values())].sort((a, b) => a - b).map((rank, index) => ({ rank, index, cards: [] }));
  const columnOf = new Map(columns.map((column) => [column.rank, column]));
  const slots = new Map();
  for (const node of nodes) {
    const slot = newSlot(columnOf.get(ranks.get(node)), 0, node);
    slot.column.cards.push(slot);
    slots.set(node, slot);
  }
  const routes = connect(slots, columns);
  const width = placeColumns(columns, room);
  const height = placeParts(slots, columns);
  for (const column of columns) column.cards.sort((a, b) => a.y - b.y);
  spreadPorts(routes);
  return { columns, slots, routes, width, height };
}

function newSlot(column, height, node = null) {
  return { node, column, height, y: 0, before: [], after: [], beside: [] };
}

/** A dbt asset stands one column left of the leftmost thing that it builds. */
function rankNodes(nodes) {
  const ranks = new Map(Array.from(nodes, (node) => [node, node.rank]));
  for (const asset of upstreamFirst([...nodes].filter((node) => node.kind === "asset")).reverse()) {
    for (const { to } of asset.outputs) if (ranks.has(to)) ranks.set(asset, Math.min(ranks.get(asset), ranks.get(to) - 1));
  }
  return ranks;
}

/** Links the slots. Edges of one kind from one node share a passage through each column that they skip. */
function connect(slots, columns) {
  const routes = [];
  const link = (left, right) => (left.after.push(right), right.before.push(left));
  let [passages, stems] = [0, 0];
  for (const [node, from] of slots) {
    for (const edge of node.sideways.filter((edge) => edge.from === node && slots.has(edge.to))) {
      const to = slots.get(edge.to);
      const twins = from.beside.filter((other) => other === to).length;
      from.beside.push(to);
      to.beside.push(from);
      from.column.arcSide = edge.kind === "join" ? -1 : 1;
      routes.push({ edge, from, to, twins });
    }
    const outputs = node.outputs.filter((edge) => slots.has(edge.to));
    for (const edges of groupBy(outputs, (edge) => edge.kind).values()) {
      const trunk = [];
      // Where along the gap its stem stands. Stems take turns, so that neighbours do not run as one.
      const stem = edges.length < WIDE_FAN ? null : 0.28 + 0.11 * (stems++ % 5);
      for (const edge of edges) {
        const to = slots.get(edge.to);
        const skipped = Math.max(0, to.column.index - from.column.index - 1);
        while (trunk.length < skipped && passages++ < MOST_PASSAGES) {
          const passage = newSlot(columns[from.column.index + trunk.length + 1], 0);
          link(trunk.at(-1) ?? from, passage);
          trunk.push(passage);
        }
        const passed = Math.min(skipped, trunk.length);
        link(trunk[passed - 1] ?? from, to);
        routes.push({ edge, from, to, trunk, passed, stem });
      }
    }
  }
  return routes;
}

function placeColumns(columns, room) {
  let taken = 0;
  for (const column of columns) {
    column.width = column.cards.reduce((widest, slot) => Math.max(widest, cardWidth(slot.node)), 0);
    for (const slot of column.cards) slot.height = cardHeight(slot.node, column.width);
    taken += column.width + (column.arcSide ? ARC_ROOM : 0);
  }
  const gap = Math.floor(Math.max(COLUMN_GAP.least, Math.min(COLUMN_GAP.most, (room - taken) / columns.length)));
  let x = 0;
  for (const column of columns) {
    column.x = x + (column.arcSide < 0 ? ARC_ROOM : 0);
    x = column.x + column.width + gap + (column.arcSide > 0 ? ARC_ROOM : 0);
  }
  return Math.max(1, x - gap + (columns.at(-1)?.arcSide > 0 ? ARC_ROOM : 0));
}

/** Lays out each connected part alone, and stacks them with the lone nodes last. Gives the height. */
function placeParts(slots, columns) {
  const parts = [];
  const seen = new Set();
  for (const slot of slots.values()) {
    if (seen.has(slot)) continue;
    const part = reachable([slot], (each) => [...each.before, ...each.after, ...each.beside]);
    part.forEach((each) => seen.add(each));
    parts.push(part);
  }
  const isThorough = seen.size <= MOST_FOR_THOROUGH;
  const floors = columns.map(() => 0);
  for (const part of parts.sort((a, b) => (a.size === 1) - (b.size === 1))) {
    const own = [...groupBy(part, (slot) => slot.column.index)].sort(([a], [b]) => a - b).map(([, column]) => column);
    orderColumns(own, isThorough);
    spaceColumns(own, ROW_GAP, isThorough);
    const drop = own.reduce((most, [top]) => Math.max(most, floors[top.column.index] - top.y + top.height / 2), -Infinity);
    for (const slot of part) slot.y += drop;
    for (const last of own.map((column) => column.at(-1))) {
      floors[last.column.index] = last.y + last.height / 2 + (part.size > 1 ? PART_GAP : ROW_GAP);
    }
  }
  return floors.reduce((a, b) => Math.max(a, b - ROW_GAP), 0);
}

/** Edges of different kinds meet a card at different heights, so that none hides another. */
function spreadPorts(routes) {
  const flows = routes.filter((route) => route.trunk);
  const ends = [
    ["from", "startY", (route) => (route.passed ? route.trunk[0] : route.to).y],
    ["to", "endY", (route) => route.trunk[route.passed - 1]?.y ?? route.startY],
  ];
  for (const [end, key, otherY] of ends) {
    for (const [slot, atSlot] of groupBy(flows, (route) => route[end])) {
      const kinds = [...groupBy(atSlot, (route) => route.edge.kind).values()].sort((a, b) => mean(a, otherY) - mean(b, otherY));
      kinds.forEach((group, index) => group.forEach((route) => (route[key] = slot.y + (index - (kinds.length - 1) / 2) * 10)));
    }
  }
}

/** The SVG paths of a route: `line`, and the arrow's `head`. */
function pathsOf(route) {
  const { from, to } = route;
  const arrow = (x, y, direction) => `M${x} ${y}l${-7 * direction} -3.5v7z`;
  if (!route.trunk) {
    const side = from.column.arcSide;
    const x = from.column.x + (side > 0 ? from.column.width : 0);
    const lean = (to.y < from.y ? -1 : 1) * (from === to ? -10 : 14 - 5 * Math.min(route.twins, 1));
    const [y1, y2] = [from.y + lean, to.y - lean];
    if (Math.abs(y2 - y1) > FAR) return { line: `M${x} ${y1}${elbow(x, y1, x + side * (56 + route.twins * 8), x + 6 * side, y2)}`, head: arrow(x, y2, -side) };
    const bulge = side * Math.min(side > 0 ? 130 : 96, 26 + Math.sqrt(Math.abs(y2 - y1)) * 3.2 + route.twins * 16);
    return { line: `M${x} ${y1}C${x + bulge} ${y1} ${x + bulge} ${y2} ${x + 6 * side} ${y2}`, head: arrow(x, y2, -side) };
  }
  let [x, y] = [from.column.x + from.column.width, route.startY];
  let line = `M${x} ${y}`;
  const curveTo = (nextX, nextY) => {
    const middle = x + (nextX - x) * (route.stem ?? 0.5);
    if (route.stem || Math.abs(nextY - y) > FAR) line += elbow(x, y, middle, nextX, nextY);
    else line += `C${middle} ${y} ${middle} ${nextY} ${nextX} ${nextY}`;
    [x, y] = [nextX, nextY];
  };
  for (const passage of route.trunk.slice(0, route.passed)) {
    curveTo(passage.column.x, passage.y);
    line += `H${(x += passage.column.width)}`;
  }
  curveTo(to.column.x - 7, route.endY);
  return { line, head: arrow(to.column.x, y, 1) };
}

/** Across to `stem`, along it, and across to the end, with round corners. */
function elbow(x, y, stem, endX, endY) {
  const corner = (distance) => Math.max(-12, Math.min(12, distance / 2));
  const rise = corner(endY - y);
  const first = `H${stem - corner(stem - x)}Q${stem} ${y} ${stem} ${y + rise}`;
  return `${first}V${endY - rise}Q${stem} ${endY} ${stem + corner(endX - stem)} ${endY}H${endX}`;
}
