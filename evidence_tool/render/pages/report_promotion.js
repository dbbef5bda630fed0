// Promoted copies: what dashboards see, since when, and what is waiting.

// Those that need someone come first.
const COPY_STATES = new Map([
  ["bad", ["Promoted, and not usable", "blocked"]],
  ["waiting", ["Waiting", "note"]],
  ["held", ["Held back", "unknown"]],
  ["promoted", ["Promoted", "release"]],
]);
const PROMOTED_ROWS = ASSETS.filter((row) => row.promoted_to);

const copyState = ({ state }) => el("span", { class: `verdict state is-${COPY_STATES.get(state)[1]}` }, COPY_STATES.get(state)[0]);

function copyWords({ state, since, reason }) {
  const hasOlderRows = since && (state === "waiting" || state === "held");
  return hasOlderRows ? `the copy still has an earlier version (${reason})` : reason;
}

function copySection(row, { copy }) {
  const facts = copy && [["State", copyState(copy)], ["Table", row.promoted_to], ["Since", copy.since], ["The copy", copyWords(copy)]];
  return copy && section("Promoted copy", null, factList(facts));
}

/** A stretch of times whose copies are alike is one line. */
function copiesOfRow(row) {
  const found = [];
  let open = null;
  const add = (key) => {
    if (row.hasParts(key)) return partsOf(key).forEach(add);
    const copy = row.copyAt(key);
    if (!copy) open = null;
    else if (open?.state === copy.state && open.reason === copy.reason && isTime(key) && isTime(open.last)) open.last = key;
    else found.push((open = { ...copy, row, first: key, last: key, times: new Set() }));
    if (copy?.since) open.times.add(copy.since);
  };
  row.keys.forEach(add);
  return found;
}

function promotionTable() {
  const [isShown, order] = [assetFilter(), [...COPY_STATES.keys()]];
  const items = PROMOTED_ROWS.filter((row) => isShown(row.id)).flatMap((row) => (row.copies ??= copiesOfRow(row)));
  return {
    headers: ["State", "Name", "Partition", "Promoted", "The copy"],
    items: items.sort((copy, other) => order.indexOf(copy.state) - order.indexOf(other.state)),
    cellsOf: (copy) => {
      const { row, first, last } = copy;
      const times = [...copy.times].sort();
      const when = times.length > 1 ? `${times[0]} to ${times.at(-1)}` : (times[0] ?? aside("not yet"));
      return [copyState(copy), lines(cellLink(row.id, first), aside(row.promoted_to)), row.keyText(first) + (last === first ? "" : ` to ${last}`), when, copyWords(copy)];
    },
  };
}
