// Places a set of nodes in columns, and routes the edges among them.

const ROW_GAP = 14;
const PART_GAP = 30;
const COLUMN_GAP = { least: 68, most: 150 };
const WIDE_FAN = 14; // from this many edges on, a fan is drawn as one stem with branches
const ARC_ROOM = 44; // more between two columns where joins or relationships arc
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
      // The stem's position in the gap. Positions alternate, so that neighbouring stems do not overlap.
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
