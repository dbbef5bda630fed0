// The report's rows, unpacked as they are needed. review/report_model.py says how they are packed.

const KEYS = DATA.keys;
const POSITIONS = new Map(KEYS.map((key, position) => [key, position]));
const pooled = (number) => DATA.values[number];

const MARKS = new Map([
  ["tampered", "Tampered with"],
  ["was_blocked", "Blocked earlier"],
  ["was_shut", "Blocked earlier with the whole table"],
  ["on_waiver", "Relies on a waiver"],
  ["restated", "Restated"],
  ["promoted", "Promoted"],
  ["behind", "A version waits for promotion"],
  ["bad_copy", "Promoted, and not usable"],
]);

const MISSING = { verdict: "unknown", marks: [], reason: "There is no evidence for this partition.", isMissing: true };

/** A row of the calendar. A whole one has one cell, whose key is WHOLE. */
class Row {
  #counts;

  /** Whether it has a cell of its own there, be that one with no evidence. */
  has(key) {
    if (this.isWhole) return key === WHOLE;
    if (!POSITIONS.has(key)) return this.hasParts(parentOf(key));
    return !this.families || this.families.includes(DATA.families[POSITIONS.get(key)]);
  }

  hasParts() {
    return false;
  }

  get keys() {
    return this.isWhole ? [WHOLE] : this.families ? KEYS.filter((key) => this.has(key)) : KEYS;
  }

  /** Its cells while the calendar is opened into the parts of `opened`, if it is. */
  keysWithin(opened) {
    if (!opened || this.isWhole) return this.keys;
    return this.hasParts(opened) ? partsOf(opened) : [opened].filter((key) => this.has(key));
  }

  /** How many cells have each verdict, and each mark. */
  counts(opened) {
    if (!opened && this.#counts) return this.#counts;
    const counts = new Map();
    for (const key of this.keysWithin(opened)) {
      const { verdict, marks } = this.glance(key);
      for (const name of marks.length ? [verdict, ...marks] : [verdict]) counts.set(name, (counts.get(name) ?? 0) + 1);
    }
    return opened ? counts : (this.#counts = counts);
  }

  keyText(key) {
    return !this.isWhole ? key : this.keyless ? "the whole table" : "every partition";
  }
}

class AssetRow extends Row {
  constructor(asset, label) {
    super();
    Object.assign(this, asset, { label, tab: "assets", isWhole: !asset.partitioned, parts: new Map(Object.entries(asset.parts)) });
    this.searchText = `${asset.id} ${label} ${asset.owner ?? ""}`.toLowerCase();
    this.opening = new Set(Array.from(this.parts.keys(), parentOf));
  }

  hasParts(key) {
    return this.opening.has(key);
  }

  packedAt(key) {
    return this.isWhole ? this.cells[0] : (this.cells[POSITIONS.get(key)] ?? this.parts.get(key));
  }

  /** What the calendar and the lists need of a cell. */
  glance(key) {
    const packed = this.packedAt(key);
    return packed ? { verdict: packed[0], reason: pooled(packed[1]), marks: pooled(packed[7])?.marks ?? MISSING.marks } : MISSING;
  }

  copyAt(key) {
    return pooled(this.packedAt(key)?.[7])?.copy;
  }

  details(key) {
    const [, , facts, checks = [], finishedAt, rows, nullRate, number, build, expectedRows, expectedNulls] = this.packedAt(key) ?? [];
    const story = pooled(number) ?? {};
    const listed = (name) => (story[name] ?? []).map(pooled);
    return {
      ...this.glance(key),
      checks: checks.map(pooled).map(([name, status, summary]) => ({ name, status, summary })),
      facts: new Map([...(pooled(facts) ?? []), ["Finished", finishedAt], ...(pooled(build) ?? []), ...(story.facts ?? [])]),
      rows,
      nullRate,
      expectedRows,
      expectedNulls,
      copy: story.copy,
      history: listed("history"),
      causes: listed("upstream"),
      commands: listed("commands"),
      findings: story.findings ?? [],
      problems: story.problems ?? [],
    };
  }
}

/** A metric or an exposure. */
class ReaderRow extends Row {
  constructor(reader, kind) {
    super();
    const isWhole = "whole" in reader;
    Object.assign(this, reader, { kind, tab: `${kind}s`, label: reader.name, title: reader.label, isWhole, keyless: isWhole });
    this.commands = new Map(Object.entries(reader.commands));
    this.searchText = `${reader.name} ${reader.label ?? ""}`.toLowerCase();
  }

  trustAt(key) {
    return pooled(this.isWhole ? this.whole : this.cells[POSITIONS.get(key)]);
  }

  glance(key) {
    const { verdict, summary } = this.trustAt(key);
    return { verdict, reason: summary, marks: MISSING.marks };
  }

  details(key) {
    return { ...this.glance(key), causes: this.trustAt(key).causes, commands: (this.commands.get(key) ?? []).map(pooled) };
  }
}

/** Each asset's name, or where others have that too, a longer one. */
function assetLabels(assets) {
  const spellings = [(asset) => asset.name, (asset) => `${asset.namespace}/${asset.name}`];
  const groups = spellings.map((spell) => groupBy(assets, spell));
  return assets.map((asset) => spellings.map((spell) => spell(asset)).find((name, index) => groups[index].get(name).length === 1) ?? asset.id);
}

// What is partitioned comes first: there the calendar has something to say.
const ASSETS = assetLabels(DATA.assets)
  .map((label, index) => new AssetRow(DATA.assets[index], label))
  .sort((row, other) => row.isWhole - other.isWhole || row.label.localeCompare(other.label, "en"));
const METRICS = (DATA.metrics ?? []).map((metric) => new ReaderRow(metric, "metric"));
const EXPOSURES = DATA.exposures.map((exposure) => new ReaderRow(exposure, "exposure"));
const ROWS = new Map([...ASSETS, ...METRICS, ...EXPOSURES].map((row) => [row.id, row]));
const CHILDREN = new Map(Object.entries(DATA.children));

/** The assets, with all that is built from them. */
function withDescendants(ids) {
  const found = new Set(ids);
  for (const id of found) for (const child of CHILDREN.get(id) ?? []) found.add(child);
  return found;
}

const readersOf = (rows, ids) => rows.filter((row) => row.reads.some((id) => ids.has(id)));

/** The row's cell for a key or a range: that very one, else one that holds it, else the worst that it meets. */
function cellFor(row, span) {
  if (row.isWhole) return WHOLE;
  for (let key = span; key; key = parentOf(key)) if (row.has(key)) return key;
  const order = [...VERDICTS.keys()];
  const rank = (key) => order.indexOf(row.glance(key).verdict);
  const [first] = endsOf(span);
  const met = span === WHOLE ? row.keys.toReversed() : [first, ...row.keys].filter((key) => row.has(key) && spanMeets(span, key));
  return met.toSorted((key, other) => rank(key) - rank(other))[0];
}
