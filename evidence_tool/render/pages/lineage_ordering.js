// Orders and spaces the slots of one connected part of the graph, so that edges are short and few cross.
// A slot is a node's card, or a gap that long edges pass through. It has `before`, `after` and `beside`
// (its neighbours to the left, to the right and in its own column), a `height`, and gets `order` and `y`.

const SWEEPS = 8;

/** `isThorough` is for graphs small enough to be seen whole. */
function orderColumns(columns, isThorough) {
  const number = (column) => column.forEach((slot, index) => (slot.order = (index + 0.5) / column.length));
  columns.forEach(number);
  let best = null;
  for (let sweep = 0; sweep < (isThorough ? SWEEPS : 4); sweep++) {
    const side = sweep % 2 ? "after" : "before";
    for (const column of sweep % 2 ? columns.toReversed() : columns) {
      for (const slot of column) {
        slot.pull = centreOf([slot[side], slot[side], slot.beside], "order") ?? slot.order;
      }
      number(column.sort((a, b) => a.pull - b.pull));
    }
    if (!isThorough) continue;
    columns.forEach(swapNeighbours);
    const count = countCrossings(columns);
    if (!best || count <= best.count) best = { count, columns: columns.map((column) => [...column]) };
  }
  best?.columns.forEach((column, index) => number((columns[index] = column)));
}

/** The mean of `key` over lists of slots. A passage that serves many edges pulls little on each. */
function centreOf(lists, key) {
  let [sum, weights] = [0, 0];
  for (const list of lists) {
    for (const slot of list) {
      const weight = slot.node ? 1 : 1 / slot.after.length ** 2;
      sum += slot[key] * weight;
      weights += weight;
    }
  }
  return weights ? sum / weights : null;
}

function mean(items, valueOf) {
  return items.reduce((sum, item) => sum + valueOf(item), 0) / items.length;
}

/** How many edges of `upper` cross those of `lower` on one side. */
function crossings(upper, lower, side) {
  let count = 0;
  for (const a of upper[side]) for (const b of lower[side]) count += a.order > b.order;
  return count;
}

function countCrossings(columns) {
  let count = 0;
  for (const column of columns) {
    column.forEach((upper, index) => {
      for (const lower of column.slice(index + 1)) count += crossings(upper, lower, "before");
    });
  }
  return count;
}

function swapNeighbours(column) {
  const cost = (upper, lower) => crossings(upper, lower, "before") + crossings(upper, lower, "after");
  for (let index = 1; index < column.length; index++) {
    for (let at = index; at > 0 && cost(column[at], column[at - 1]) < cost(column[at - 1], column[at]); at--) {
      const [upper, lower] = [column[at - 1], column[at]];
      [column[at - 1], column[at], upper.order, lower.order] = [lower, upper, lower.order, upper.order];
    }
  }
}

/** Sets each slot's `y`, its middle, as near to its neighbours' as the order allows. */
function spaceColumns(columns, gap, isThorough) {
  for (const column of columns) settle(column, () => 0, gap);
  const towardsAll = (slot) => centreOf([slot.before, slot.after, slot.after.length ? [] : slot.beside], "y") ?? slot.y;
  const towards = (side) => (slot) => centreOf([slot[side]], "y") ?? slot.y;
  for (let sweep = 0; sweep < (isThorough ? SWEEPS : 2); sweep++) {
    for (const column of sweep % 2 ? columns.toReversed() : columns) settle(column, towardsAll, gap);
  }
  // Last, line each table up with its dataset, and each derived metric with its inputs.
  const tallest = columns.indexOf(columns.reduce((a, b) => (b.length > a.length ? b : a)));
  for (const column of columns.slice(0, tallest).reverse()) settle(column, towards("after"), gap);
  for (const column of columns.slice(tallest + 1)) settle(column, towards("before"), gap);
}

/** The closest positions to the wished ones with no overlap: slots that collide move as one block. */
function settle(column, wish, gap) {
  const blocks = [];
  let stacked = 0;
  for (const slot of column) {
    slot.stacked = stacked + slot.height / 2;
    stacked += slot.height + gap;
    const block = { sum: wish(slot) - slot.stacked, size: 1 };
    while (blocks.length && blocks.at(-1).sum / blocks.at(-1).size > block.sum / block.size) {
      const above = blocks.pop();
      block.sum += above.sum;
      block.size += above.size;
    }
    blocks.push(block);
  }
  let index = 0;
  for (const { sum, size } of blocks) {
    for (const slot of column.slice(index, (index += size))) slot.y = Math.round(sum / size + slot.stacked);
  }
}
