// A calendar of rows by partitions. Only rows near the screen hold cells, so that thousands stay quick.

const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/** A column's own label, and that of the stretch it is in. */
function columnLabel(key) {
  const [, year, month, day, hour] = key.match(/^(\d{4})-(\d\d)(?:-(\d\d)(?:T(\d\d))?)?$/) ?? [];
  if (hour) return { group: key.slice(0, 10), text: hour };
  if (day) return { group: `${MONTHS[month - 1]} ${year}`, text: String(+day), isWeekend: new Date(key).getUTCDay() % 6 === 0 };
  return month ? { group: year, text: MONTHS[month - 1] } : { group: "", text: key, isWide: true };
}

const COLUMNS = KEYS.map(columnLabel);
const columnClass = (position) => `slot${COLUMNS[position].isWide ? " wide" : ""}`;

function calendarHead(noun) {
  const slots = COLUMNS.map(({ group, text, isWeekend }, position) => {
    const starts = group && group !== COLUMNS[position - 1]?.group;
    const hasRoom = position >= COLUMNS.length - 3 || COLUMNS[position + 2].group === group;
    const attributes = { class: `${columnClass(position)}${isWeekend ? " weekend" : ""}${starts ? " starts" : ""}`, title: KEYS[position] };
    return el("div", attributes, starts && hasRoom && el("b", {}, group), el("span", {}, text));
  });
  return el("div", { class: "line head" }, el("div", { class: "name" }, noun), slots);
}

function calendarCell(row, position) {
  const verdict = row.verdicts[position];
  const isMissing = row.isMissingAt(position);
  const { glyph, label } = VERDICTS.get(verdict);
  const key = row.partitioned ? KEYS[position] : "every partition";
  const title = `${row.name}, ${key}: ${isMissing ? "No evidence" : label}`;
  const kind = `${row.partitioned ? columnClass(position) : "slot whole"} cell is-${verdict}${isMissing ? " missing" : ""}`;
  const attributes = { class: kind, href: fragmentOf(cellKey(row, position)), title, "aria-label": title, tabindex: position ? -1 : 0 };
  return el("a", attributes, !isMissing && glyph, !row.partitioned && el("span", {}, isMissing ? "no evidence" : "one record for every partition"));
}

class Calendar {
  constructor(holder, noun) {
    this.holder = holder;
    this.noun = noun;
    this.lines = new Map();
    this.selection = null;
    const onSight = (entries) => entries.forEach(({ target, isIntersecting }) => this.fill(target, isIntersecting));
    this.observer = new IntersectionObserver(onSight, { root: holder, rootMargin: "400px 0px" });
  }

  show(rows) {
    this.rows = rows;
    this.observer.disconnect();
    this.lines = new Map(rows.map((row) => [row, Object.assign(el("div", { class: "line" }), { row })]));
    const density = KEYS.length > 45 ? "dense" : "roomy";
    const sheet = el("div", { class: `calendar ${density}` }, calendarHead(this.noun), [...this.lines.values()]);
    setChildren(this.holder, rows.length ? sheet : emptyNote("Nothing matches", "Change the filters."));
    for (const line of this.lines.values()) this.observer.observe(line);
  }

  fill(line, isNear) {
    if (isNear === line.hasChildNodes() || (!isNear && line.contains(document.activeElement))) return;
    if (!isNear) return line.replaceChildren();
    const { row } = line;
    const name = el("div", { class: "name", title: row.id }, el("span", {}, row.name), row.kind !== "model" && row.kind !== "metric" && el("small", {}, row.kind));
    setChildren(line, name, row.verdicts.map((_, position) => calendarCell(row, position)));
    if (this.selection?.row === row) this.selectedCell().classList.add("selected");
  }

  /** For printing. */
  fillAll() {
    for (const line of this.lines.values()) this.fill(line, true);
  }

  selectedCell() {
    const { row, position } = this.selection;
    return this.lines.get(row).children[1 + (row.partitioned ? position : 0)];
  }

  select(selection) {
    this.holder.querySelector(".selected")?.classList.remove("selected");
    this.selection = selection;
    if (!this.lines.has(selection?.row)) return;
    this.fill(this.lines.get(selection.row), true);
    const cell = this.selectedCell();
    cell.classList.add("selected");
    cell.focus({ preventScroll: true });
    cell.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  /** The cell that many rows down and columns right of the selection, stopping at the edges. */
  neighbour(down, right) {
    const within = (value, length) => Math.max(0, Math.min(length - 1, value));
    const row = this.rows[within(this.rows.indexOf(this.selection.row) + down, this.rows.length)];
    return row && cellKey(row, within(this.selection.position + right, KEYS.length));
  }
}
