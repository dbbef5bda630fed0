// The shape of an edge, once the layout has routed it.

const FAR = 700; // over a greater height, a curve is too steep to follow

/** The SVG paths of a route: `line`, and the arrow's `head`. */
function pathsOf(route) {
  const { from, to } = route;
  const arrow = (x, y, direction) => `M${x} ${y}l${-7 * direction} -3.5v7z`;
  if (!route.trunk) {
    const side = from.column.arcSide;
    const x = from.column.x + (side > 0 ? from.column.width : 0);
    const lean = (to.y < from.y ? -1 : 1) * (from === to ? -10 : 14 - 5 * Math.min(route.twins, 1));
    const [y1, y2] = [from.y + lean, to.y - lean];
    const head = arrow(x, y2, -side);
    if (from !== to && (Math.abs(y2 - y1) > FAR || from.beside.length >= WIDE_FAN)) {
      return { line: `M${x} ${y1}${elbow(x, y1, x + side * (48 + route.twins * 8), x + 6 * side, y2)}`, head };
    }
    const bulge = side * Math.min(side > 0 ? 130 : 96, 26 + Math.sqrt(Math.abs(y2 - y1)) * 3.2 + route.twins * 16);
    return { line: `M${x} ${y1}C${x + bulge} ${y1} ${x + bulge} ${y2} ${x + 6 * side} ${y2}`, head };
  }
  let [x, y] = [from.column.x + from.column.width, route.startY];
  let line = `M${x} ${y}`;
  const curveTo = (nextX, nextY) => {
    const middle = x + (nextX - x) * (route.stem ?? 0.5);
    if (route.stem || Math.abs(nextY - y) > FAR) line += elbow(x, y, middle, nextX, nextY);
    else line += `C${middle} ${y} ${middle} ${nextY} ${nextX} ${nextY}`;
    [x, y] = [nextX, nextY];
  };
  for (const passage of route.trunk.slice(0, route.passed)) {
    curveTo(passage.column.x, passage.y);
    line += `H${(x += passage.column.width)}`;
  }
  curveTo(to.column.x - 7, route.endY);
  return { line, head: arrow(to.column.x, y, 1) };
}

/** Across to `stem`, along it, and across to the end, with round corners. */
function elbow(x, y, stem, endX, endY) {
  const corner = (distance) => Math.max(-12, Math.min(12, distance / 2));
  const rise = corner(endY - y);
  const first = `H${stem - corner(stem - x)}Q${stem} ${y} ${stem} ${y + rise}`;
  return `${first}V${endY - rise}Q${stem} ${endY} ${stem + corner(endX - stem)} ${endY}H${endX}`;
}
