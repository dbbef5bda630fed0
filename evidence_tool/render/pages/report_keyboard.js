// The arrow keys move in the calendar from the start: from the selection, the focus, or the newest cell.

const STEPS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

let lastColumn = null; // which is kept while the selection passes a cell that spans all columns

/** The nearest cell in that direction. At an edge, the same one. */
function neighbour(calendar, from, [down, right]) {
  const keys = calendar.keysOf(from.row);
  if (keys.length > 1) lastColumn = keys.indexOf(from.key);
  if (right) {
    const own = keys.filter(Boolean);
    return { row: from.row, key: own[own.indexOf(from.key) + right] ?? from.key };
  }
  for (let index = calendar.rows.indexOf(from.row) + down; calendar.rows[index]; index += down) {
    const row = calendar.rows[index];
    const theirs = calendar.keysOf(row);
    const key = theirs[lastColumn ?? calendar.newest] ?? theirs.findLast(Boolean);
    if (key) return { row, key };
  }
  return from;
}

function moveInCalendar(calendar, step) {
  const focused = calendar.holder.contains(document.activeElement) && document.activeElement.row ? document.activeElement : null;
  const from = focused ?? calendar.cellOf(place.row, place.key);
  const to = from ? neighbour(calendar, from, step) : calendar.firstStop(calendar.rows[0]);
  if (to) go(selecting(to.row, to.key));
}

/** `calendar` is the open tab's, if it has one. */
function onKey(event, calendar) {
  const { key, target } = event;
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (key === "Escape" && byId("picker").open) byId("picker").open = false;
  else if (target.matches("input, select")) return;
  else if (key === "/") byId("filter").focus();
  else if (key === "Escape") go(place.row ? { row: null } : { opened: "" });
  else if (!Object.hasOwn(STEPS, key) || !calendar) return;
  else moveInCalendar(calendar, STEPS[key]);
  event.preventDefault();
}
