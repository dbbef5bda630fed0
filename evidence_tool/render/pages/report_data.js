// The report's rows, unpacked as they are needed. review/report.py packs them.

const KEYS = DATA.keys;
const NO_EVIDENCE = { verdict: "unknown", reason: "There is no evidence for this partition.", facts: [], checks: [], isMissing: true };

function unpackCell(packed) {
  if (!packed) return NO_EVIDENCE;
  const [verdict, reason, facts, checks, finishedAt, rows, nullRate] = packed;
  const lines = checks.map((number) => DATA.values[number]).map(([name, status, summary]) => ({ name, status, summary }));
  return { verdict, reason: DATA.values[reason], facts: [...DATA.values[facts], ["Finished", finishedAt]], checks: lines, rows, nullRate };
}

// What is partitioned comes first: there the calendar has something to say.
const ASSETS = DATA.assets
  .map((asset) => ({
    ...asset,
    searchText: `${asset.id} ${asset.owner ?? ""}`.toLowerCase(),
    verdicts: asset.cells.map((cell) => cell?.[0] ?? "unknown"),
    cellAt: (position) => unpackCell(asset.cells[asset.partitioned ? position : 0]),
    isMissingAt: (position) => !asset.cells[position],
  }))
  .sort((one, other) => other.partitioned - one.partitioned || one.name.localeCompare(other.name, "en"));

const METRICS = (DATA.metrics ?? []).map((metric) => ({
  ...metric,
  kind: "metric",
  partitioned: true,
  searchText: `${metric.name} ${metric.label}`.toLowerCase(),
  verdicts: metric.cells.map((number) => DATA.values[number].verdict),
  cellAt: (position) => ({ ...DATA.values[metric.cells[position]], reason: DATA.values[metric.cells[position]].summary }),
  isMissingAt: () => false,
}));

const ROWS = new Map([...ASSETS, ...METRICS].map((row) => [row.id, row]));

/** The fragment that selects a cell. JSON, since a name or a key may hold any separator. */
const cellKey = (row, position) => JSON.stringify([row.id, KEYS[position]]);

function readSelection() {
  try {
    const [id, key] = JSON.parse(readFragment());
    return ROWS.has(id) && KEYS.includes(key) ? { row: ROWS.get(id), position: KEYS.indexOf(key) } : null;
  } catch {
    return null; // empty, or typed by hand
  }
}

/** A link to an asset's cell, or only its name where the report has no such cell. */
function assetLink(id, key) {
  const row = ROWS.get(id);
  const position = row?.partitioned ? KEYS.findIndex((own) => key.startsWith(own)) : 0;
  return row && position >= 0 ? el("a", { href: fragmentOf(cellKey(row, position)) }, row.name) : (row?.name ?? id);
}

function countVerdicts(rows) {
  const counts = new Map();
  for (const row of rows) for (const verdict of row.verdicts) counts.set(verdict, (counts.get(verdict) ?? 0) + 1);
  return counts;
}
