// The detail panel, and the pieces that go into it. A piece with nothing to show is null, and is skipped.

function showPanel({ eyebrow, title, subtitle, onClose }, ...content) {
  const head = el(
    "div",
    { class: "panel-head" },
    el("div", {}, eyebrow, el("h2", {}, title), subtitle && el("code", {}, subtitle)),
    el("button", { class: "button square", "aria-label": "Close", title: "Close (Esc)", onclick: onClose }, icon("close")),
  );
  const panel = setChildren(byId("panel"), head, el("div", { class: "panel-body" }, content));
  panel.hidden = false;
  panel.scrollTop = 0;
}

function hidePanel() {
  setChildren(byId("panel")).hidden = true;
}

/** `aside` is a count or a remark, set to the right of the title. */
function section(title, aside, ...content) {
  if (!content.flat().some(Boolean)) return null;
  const remark = aside && el("span", { class: "muted" }, aside.toLocaleString("en"));
  return el("section", { class: "section" }, el("h3", {}, title, remark), content);
}

/** Pairs of a name and a value. */
function factList(pairs) {
  const rows = pairs.filter(([, value]) => value || value === 0);
  if (!rows.length) return null;
  return el("dl", { class: "facts" }, rows.map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]));
}

function codeBlock(text) {
  return text ? el("pre", { class: "code", tabindex: 0 }, text) : null;
}

/** Draws the first few items, and more on request, so that a list of thousands opens at once. */
function longList(items, draw, { first = 12, className = "stack" } = {}) {
  if (!items.length) return null;
  const list = el("div", { class: className });
  const more = el("button", { class: "more", onclick: () => extend(200) });
  let shown = 0;
  function extend(number) {
    list.append(...items.slice(shown, shown + number).map((item) => draw(item)));
    shown += number;
    more.textContent = `Show more (${(items.length - shown).toLocaleString("en")})`;
    if (shown < items.length) list.append(more);
    else more.remove();
  }
  extend(items.length > first + 2 ? first : items.length);
  return list;
}
