// What every page does: its icons, light and dark, and a selection that lives in the URL's fragment.

function startShell() {
  for (const holder of document.querySelectorAll("[data-icon]")) holder.prepend(icon(holder.dataset.icon));
  const { dataset } = document.documentElement;
  if (stored("localStorage", "theme")) dataset.theme = stored("localStorage", "theme");
  byId("theme").addEventListener("click", () => {
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = isDark ? "light" : "dark";
    stored("localStorage", "theme", dataset.theme);
  });
}

/** Reads a setting, after writing `value` if there is one. Gives null where the browser forbids storage. */
function stored(storage, name, value) {
  try {
    if (value !== undefined) window[storage].setItem(`evidence_tool.${name}`, value);
    return window[storage].getItem(`evidence_tool.${name}`);
  } catch {
    return null;
  }
}

/** The `href` that selects `key`. */
function fragmentOf(key) {
  return `#${encodeURIComponent(key).replaceAll("%3A", ":")}`;
}

/** The key in the fragment; "" for none. */
function readFragment() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return ""; // typed by hand, with a stray %
  }
}
