// Pan and zoom. A point of the layout is shown at `point * scale + (x, y)` on the stage.

const MARGIN = 28;
const LANE_NAMES_HEIGHT = 38;
const SCALES = { least: 0.2, legible: 0.75, fitted: 1.15, most: 2.5 };

class Viewport {
  x = 0;
  y = 0;
  scale = 1;
  size = { width: 0, height: 0 }; // of the layout
  isFitted = false;
  #pointers = new Map();
  #dragged = 0;
  #isScrolling = false;

  /** `thumb` is the handle of a scroll bar, for layouts taller than the stage. */
  constructor(stage, thumb, onChange) {
    Object.assign(this, { stage, thumb, onChange });
    stage.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    stage.addEventListener("pointerdown", (event) => this.#press(event));
    addEventListener("pointermove", (event) => this.#drag(event));
    for (const name of ["pointerup", "pointercancel"]) addEventListener(name, (event) => this.#release(event));
    // The end of a drag is no click. A click from the keyboard has no `detail`.
    const swallow = (event) => event.detail && this.#dragged > 4 && (event.preventDefault(), event.stopImmediatePropagation());
    stage.addEventListener("click", swallow, true);
  }

  /** The part of the layout that is on the stage. */
  get area() {
    const [left, top] = [-this.x / this.scale, -this.y / this.scale];
    return { left, top, right: left + this.stage.clientWidth / this.scale, bottom: top + this.stage.clientHeight / this.scale };
  }

  get #room() {
    return { width: this.stage.clientWidth - 2 * MARGIN, height: this.stage.clientHeight - LANE_NAMES_HEIGHT - 2 * MARGIN };
  }

  /** How far the layout can scroll, and how far the thumb moves meanwhile. */
  get #travel() {
    const [height, whole] = [this.#room.height, this.size.height * this.scale];
    const length = Math.max(36, (height * height) / whole);
    return { layout: whole - height, thumb: height - length, length };
  }

  refresh() {
    const travel = this.#travel;
    const top = LANE_NAMES_HEIGHT + MARGIN;
    const part = Math.max(0, Math.min(1, (top - this.y) / travel.layout));
    this.thumb.hidden = travel.layout < MARGIN;
    Object.assign(this.thumb.style, { top: `${top + part * travel.thumb}px`, height: `${travel.length}px` });
    this.onChange();
  }

  /** Shows it all if that takes a scale of at least `least`, and otherwise its top at a size that can be read. */
  fit(least = SCALES.least) {
    const { width, height } = this.#room;
    const across = Math.min(SCALES.fitted, width / this.size.width);
    const whole = Math.min(across, height / this.size.height);
    this.scale = whole >= least ? whole : Math.min(0.9, Math.max(across, SCALES.legible));
    this.centre();
    this.y = LANE_NAMES_HEIGHT + MARGIN + Math.max(0, (height - this.size.height * this.scale) * 0.4);
    this.isFitted = true;
    this.refresh();
  }

  /** Sideways only, and at the same scale. */
  centre() {
    this.x = MARGIN + Math.max(0, (this.#room.width - this.size.width * this.scale) / 2);
  }

  /** Brings a card into sight at the same scale: sideways by as little as it takes, and else to the middle. */
  reveal({ column, y, height }) {
    const { left, top, right, bottom } = this.area;
    if (column.x < left) this.x += (left - column.x) * this.scale + MARGIN;
    else if (column.x + column.width > right) this.x -= (column.x + column.width - right) * this.scale + MARGIN;
    if (y - height / 2 < top + LANE_NAMES_HEIGHT / this.scale || y + height / 2 > bottom) this.y += ((top + bottom) / 2 - y) * this.scale;
    this.refresh();
  }

  /** Some of the layout always stays on the stage. */
  pan(dx, dy) {
    const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
    this.x = clamp(this.x + dx, 120 - this.size.width * this.scale, this.stage.clientWidth - 120);
    this.y = clamp(this.y + dy, 120 - this.size.height * this.scale, this.stage.clientHeight - 80);
    this.isFitted = false;
    this.refresh();
  }

  zoom(factor, around = null) {
    const box = this.stage.getBoundingClientRect();
    const [x, y] = around ? [around.clientX - box.left, around.clientY - box.top] : [box.width / 2, box.height / 2];
    const change = Math.max(SCALES.least, Math.min(SCALES.most, this.scale * factor)) / this.scale;
    this.scale *= change;
    this.pan((x - this.x) * (1 - change), (y - this.y) * (1 - change));
  }

  #wheel(event) {
    event.preventDefault();
    const [dx, dy] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 30 : 1));
    if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(-Math.max(-30, Math.min(30, dy)) / 120), event);
    else if (event.shiftKey) this.pan(-dx - dy, 0);
    else this.pan(-dx, -dy);
  }

  #press(event) {
    if (event.button) return;
    this.#pointers.set(event.pointerId, event);
    this.#isScrolling = event.target === this.thumb;
    this.#dragged = this.#isScrolling ? Infinity : 0;
  }

  #drag(event) {
    const last = this.#pointers.get(event.pointerId);
    if (!last) return;
    this.#pointers.set(event.pointerId, event);
    const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
    this.#dragged += Math.hypot(dx, dy);
    if (this.#dragged <= 4) return;
    this.stage.classList.add("is-dragging");
    const other = [...this.#pointers.values()].find((pointer) => pointer !== event);
    const spread = (pointer) => Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY) || 1;
    if (other) this.zoom(spread(event) / spread(last), other);
    else if (this.#isScrolling) this.pan(0, (-dy * this.#travel.layout) / Math.max(1, this.#travel.thumb));
    else this.pan(dx, dy);
  }

  #release(event) {
    this.#pointers.delete(event.pointerId);
    this.stage.classList.remove("is-dragging");
  }
}
