// Exceptions: each cell that is not a release, and for a day with hours, each such hour.

const exceptionsByRow = new Map();

/** A stretch of times with one reason is one exception. */
function exceptionsOfRow(row) {
  if (exceptionsByRow.has(row)) return exceptionsByRow.get(row);
  const found = [];
  let open = null;
  const add = (key) => {
    const { verdict, reason } = row.glance(key);
    const parts = row.hasParts(key) ? partsOf(key) : [];
    if (parts.some((part) => row.glance(part).verdict === verdict)) return parts.forEach(add);
    if (verdict === "release") open = null;
    else if (open?.verdict === verdict && open.reason === reason && isTime(key) && isTime(open.last)) open.last = key;
    else found.push((open = { row, first: key, last: key, verdict, reason }));
    parts.forEach(add);
  };
  row.keys.forEach(add);
  exceptionsByRow.set(row, found);
  return found;
}

/** The worst first, then assets before what reads them, then the newest. */
function exceptionsOf(rows) {
  const ranks = new Map(Array.from(VERDICTS.keys(), (verdict, rank) => [verdict, rank]));
  const rank = ({ verdict, row }) => ranks.get(verdict) * 2 + (row.tab !== "assets");
  return rows.flatMap(exceptionsOfRow).sort((one, other) => rank(one) - rank(other) || (other.last > one.last) - (other.last < one.last));
}

function exceptionsTable(rows, only) {
  return {
    headers: ["Verdict", "Name", "Partition", "Why"],
    items: exceptionsOf(rows).filter(({ verdict }) => !only || verdict === only),
    cellsOf: ({ row, first, last, verdict, reason }) => [
      verdictLabel(verdict),
      [cellLink(row.id, first), " ", row.tab !== "assets" && aside(row.kind)],
      row.keyText(first) + (last === first ? "" : ` to ${last}`),
      reason,
    ],
  };
}
