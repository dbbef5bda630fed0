// What every page does: its icons, light and dark, and a selection that lives in the URL's fragment.

function startShell() {
  for (const holder of document.querySelectorAll("[data-icon]")) holder.prepend(icon(holder.dataset.icon));
  byId("theme").addEventListener("click", () => {
    const { dataset } = document.documentElement;
    const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    dataset.theme = isDark ? "light" : "dark";
  });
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
