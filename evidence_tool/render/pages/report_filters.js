// What the filters leave, and their controls.

const MOST_CHOICES = 200;

const termsOf = (text) => text.toLowerCase().split(",").map((term) => term.trim()).filter(Boolean);
const isFiltered = () => Boolean(termsOf(place.text).length || place.namespace || place.chosen.length || place.only);
const onlyLabel = (name) => VERDICTS.get(name)?.label ?? MARKS.get(name);

/** The rows that the text, the namespace and the chosen assets leave. A reader stays if it reads one of those. */
function namedRows(rows) {
  const [terms, chosen] = [termsOf(place.text), new Set(place.chosen)];
  const isPicked = (row) => (!place.namespace || row.namespace === place.namespace) && (!chosen.size || chosen.has(row.id));
  const isNamed = (row) => !terms.length || terms.some((term) => row.searchText.includes(term));
  if (rows === ASSETS) return rows.filter((row) => isPicked(row) && isNamed(row));
  const below = (place.namespace || chosen.size) && withDescendants(ASSETS.filter(isPicked).map((row) => row.id));
  return (below ? readersOf(rows, below) : rows).filter(isNamed);
}

/** Those of `namedRows` with a cell of the chosen verdict or mark. */
const shownRows = (rows, opened = "") => namedRows(rows).filter((row) => !place.only || row.counts(opened).has(place.only));

/** Whether the filters on names leave an asset, by its id. With none, even one that has no row stays. */
function assetFilter() {
  const ids = new Set(namedRows(ASSETS).map((row) => row.id));
  return (id) => ids.size === ASSETS.length || ids.has(id);
}

function filterWords() {
  const terms = termsOf(place.text).map((term) => `“${term}”`);
  return [
    terms.length > 0 && `name or owner has ${terms.join(" or ")}`,
    place.chosen.length > 0 && `assets ${place.chosen.map((id) => ROWS.get(id)?.label ?? id).join(", ")}`,
    place.namespace && `namespace ${place.namespace}`,
    place.only && `rows with a cell that is “${onlyLabel(place.only)}”`,
  ]
    .filter(Boolean)
    .join("; ");
}

function totals(rows, opened) {
  const counts = new Map();
  for (const row of rows) for (const [name, number] of row.counts(opened)) counts.set(name, (counts.get(name) ?? 0) + number);
  return counts;
}

function drawTally(counts) {
  const focused = document.activeElement.dataset.only;
  const names = counts ? [...VERDICTS.keys(), "tampered", "bad_copy", "was_blocked", "restated"] : [];
  const buttons = names
    .filter((name) => counts.get(name) || name === place.only)
    .map((name) => {
      const attributes = { class: `button is-${name}`, "data-only": name, "aria-pressed": String(name === place.only) };
      const onclick = () => go({ only: name === place.only ? "" : name });
      const text = `${(counts.get(name) ?? 0).toLocaleString("en")} ${onlyLabel(name).toLowerCase()}`;
      return el("button", { ...attributes, onclick }, VERDICTS.has(name) ? verdictGlyph(name) : markSwatch(name), text);
    });
  setChildren(byId("tally"), buttons);
  buttons.find((button) => button.dataset.only === focused)?.focus();
}

function drawChoices() {
  const text = byId("picker-filter").value.trim().toLowerCase();
  const isChosen = (row) => place.chosen.includes(row.id);
  const rows = ASSETS.filter((row) => row.searchText.includes(text)).sort((row, other) => isChosen(other) - isChosen(row));
  const choice = (row) => {
    const onchange = () => go({ chosen: isChosen(row) ? place.chosen.filter((id) => id !== row.id) : [...place.chosen, row.id] });
    return el("label", {}, el("input", { type: "checkbox", checked: isChosen(row) && "", onchange }), row.label);
  };
  setChildren(byId("picker-list"), longList(rows, choice, { first: MOST_CHOICES }) ?? el("p", { class: "muted" }, "No asset has that name."));
}

/** `counts` is null on a tab where verdicts do not filter. */
function drawFilters(counts, status) {
  byId("filter").value = place.text;
  byId("namespace").value = place.namespace;
  byId("picker").firstElementChild.textContent = place.chosen.length ? `${counted(place.chosen.length, "asset")} chosen` : "Choose assets";
  drawTally(counts);
  setChildren(byId("status"), status, " ", isFiltered() && el("button", { class: "more", onclick: () => go(NO_FILTERS) }, "Clear the filters"));
}

function startFilters() {
  const namespaces = [...new Set(ASSETS.map((row) => row.namespace))].sort();
  const options = namespaces.map((name) => el("option", { value: name }, name));
  setChildren(byId("namespace"), el("option", { value: "" }, "All namespaces"), options).hidden = namespaces.length < 2;
  byId("filter").addEventListener("input", ({ target }) => go({ text: target.value }));
  byId("namespace").addEventListener("input", ({ target }) => go({ namespace: target.value }));
  byId("picker").addEventListener("toggle", ({ target }) => target.open && drawChoices());
  byId("picker-filter").addEventListener("input", drawChoices);
  addEventListener("pointerdown", ({ target }) => byId("picker").contains(target) || (byId("picker").open = false));
}
