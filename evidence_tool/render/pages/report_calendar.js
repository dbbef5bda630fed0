// A calendar of rows by partitions. Only rows near the screen hold cells, so that thousands stay quick.

const NAME_TAIL = 10; // letters that a name keeps when it is cut short

const markSwatch = (name) => el("span", { class: "cell swatch is-release" }, el("i", { class: `mark ${name}` }));

function cellWords({ verdict, marks, isMissing }) {
  return [isMissing ? "No evidence" : VERDICTS.get(verdict).label, ...marks.map((mark) => MARKS.get(mark).toLowerCase())].join(", ");
}

const cellClass = ({ verdict, isMissing }) => `cell is-${verdict}${isMissing ? " missing" : ""}`;

function cellSigns({ verdict, marks, isMissing }) {
  return [!isMissing && VERDICTS.get(verdict).glyph, marks.map((mark) => el("i", { class: `mark ${mark}` }))];
}

/** What a cell that spans all the columns stands for. */
function spanningWords(row, key, { isMissing }) {
  if (isMissing) return "no evidence";
  if (!row.isWhole) return `all of ${key}`;
  return row.keyless ? "run with no partition: this answers only for the whole table" : "one record for every partition";
}

function cellAnchor(row, key, className, ...content) {
  const cell = row.glance(key);
  const title = `${row.label}, ${row.keyText(key)}: ${cellWords(cell)}`;
  const attributes = { class: `${className} ${cellClass(cell)}`, href: hrefOf(selecting(row, key)), title, "aria-label": title };
  return Object.assign(el("a", attributes, content.length ? content : cellSigns(cell)), { row, key });
}

function nameLabel({ id, label, kind, tab }) {
  const letters = [...label];
  const [start, tail] = [letters.slice(0, -NAME_TAIL).join(""), letters.slice(-NAME_TAIL).join("")];
  const text = el("span", { class: "label" }, el("span", {}, start), el("span", {}, tail));
  return el("div", { class: "name", title: id }, text, tab === "assets" && kind !== "model" && el("small", {}, kind));
}

function legend() {
  const swatch = (kind, glyph, label) => el("span", {}, el("span", { class: `cell swatch ${kind}` }, glyph), label);
  const marks = totals(ASSETS);
  return [
    Array.from(VERDICTS, ([name, { glyph, label }]) => swatch(`is-${name}`, glyph, label)).reverse(),
    swatch("is-unknown missing", "", "No evidence"),
    Array.from(MARKS, ([name, label]) => marks.has(name) && el("span", {}, markSwatch(name), label)),
  ];
}

class Calendar {
  constructor(holder, noun) {
    Object.assign(this, { holder, noun, rows: [], lines: new Map(), columns: [], opened: null });
    const onSight = (entries) => entries.forEach(({ target, isIntersecting }) => this.fill(target, isIntersecting));
    this.observer = new IntersectionObserver(onSight, { root: holder, rootMargin: "400px 0px" });
  }

  /** `opened` is a key whose parts are the columns, or "" for the report's own. */
  show(rows, opened, whenEmpty) {
    const isNewView = opened !== this.opened || !this.rows.length;
    Object.assign(this, { rows, opened, columns: columnsOf(opened ? partsOf(opened) : KEYS) });
    this.newest = this.columns.findLastIndex(({ key }) => isTime(key));
    this.observer.disconnect();
    this.lines = new Map(rows.map((row) => [row, Object.assign(el("div", { class: "line" }), { row })]));
    const head = this.head();
    const sheet = el("div", { class: `calendar ${this.columns.length > 45 ? "dense" : "roomy"}` }, head, [...this.lines.values()]);
    const left = this.holder.scrollLeft || this.left;
    setChildren(this.holder, rows.length ? sheet : whenEmpty);
    for (const line of this.lines.values()) this.observer.observe(line);
    this.holder.scrollLeft = isNewView ? 0 : left;
    if (isNewView && rows.length && !opened) this.scrollToNewest(head);
    this.holder.onscroll = () => (this.left = this.holder.scrollLeft);
  }

  scrollToNewest(head) {
    if (this.newest < 0) return;
    const slot = head.lastChild.children[1 + this.newest];
    this.left = this.holder.scrollLeft = slot.getBoundingClientRect().right - this.holder.getBoundingClientRect().left - this.holder.clientWidth + 20;
  }

  head() {
    const opening = new Set(this.rows.flatMap((row) => [...(row.opening ?? [])]));
    const slots = this.columns.map(({ key, text, isWide, isWeekend }) => {
      const attributes = { class: `slot${isWide ? " wide" : ""}${isWeekend ? " weekend" : ""}`, title: key };
      if (!opening.has(key)) return el("div", attributes, text);
      const title = `Open ${key} into its ${partNoun(key)}s`;
      return el("a", { ...attributes, title, "aria-label": title, href: hrefOf({ opened: key, row: null }) }, text);
    });
    const outer = POSITIONS.has(this.opened) ? "" : parentOf(this.opened);
    const back = this.opened && el("a", { href: hrefOf({ opened: outer, row: null }) }, `← ${outer || "All partitions"}`);
    const stretches = stretchesOf(this.columns).map(({ group, length, isWide }) => {
      const stretch = el("div", { class: `stretch${isWide ? " wide" : ""}` }, el("b", {}, group));
      stretch.style.setProperty("--length", length);
      return stretch;
    });
    const line = (name, cells) => el("div", { class: "labels" }, el("div", { class: "name" }, name), cells);
    return el("div", { class: "head" }, line(null, stretches), line(back || this.noun, slots));
  }

  /** The row's key under each column, with null where it has no cell. One that spans them all has one key. */
  keysOf(row) {
    if (row.isWhole) return [WHOLE];
    if (this.opened && !row.hasParts(this.opened)) return [row.has(this.opened) ? this.opened : null];
    return this.columns.map(({ key }) => (row.has(key) ? key : null));
  }

  fill(line, isNear) {
    if (isNear === line.hasChildNodes() || (!isNear && line.contains(document.activeElement))) return;
    if (!isNear) return line.replaceChildren();
    const { row } = line;
    const spans = row.isWhole || (this.opened && !row.hasParts(this.opened));
    const cells = this.keysOf(row).map((key, position) => {
      const className = spans ? "slot whole" : this.columns[position].isWide ? "slot wide" : "slot";
      if (!key) return el("div", { class: className, title: `${row.label} is not partitioned this way` });
      if (!spans) return fill(cellAnchor(row, key, className), { tabindex: -1 }, []);
      const cell = row.glance(key);
      const [glyph, marks] = cellSigns(cell);
      return cellAnchor(row, key, className, el("span", {}, glyph, el("small", {}, spanningWords(row, key, cell))), marks);
    });
    setChildren(line, nameLabel(row), cells);
    this.firstStop(row)?.setAttribute("tabindex", 0);
    if (place.row === row) this.cellOf(row, place.key)?.classList.add("selected");
  }

  anchorsOf(row) {
    if (!this.lines.has(row)) return [];
    this.fill(this.lines.get(row), true);
    return [...this.lines.get(row).querySelectorAll("a.cell")];
  }

  /** The row's newest time, else its first cell. */
  firstStop(row) {
    const anchors = this.anchorsOf(row);
    return anchors.findLast(({ key }) => isTime(key)) ?? anchors[0];
  }

  cellOf(row, key) {
    return this.anchorsOf(row).find((anchor) => holds(anchor.key, key));
  }

  select(takesFocus) {
    this.holder.querySelector(".selected")?.classList.remove("selected");
    const cell = this.cellOf(place.row, place.key);
    cell?.classList.add("selected");
    if (!cell || !takesFocus) return;
    cell.focus({ preventScroll: true });
    const target = cell.matches(".whole") ? cell.firstElementChild : cell;
    target.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}
