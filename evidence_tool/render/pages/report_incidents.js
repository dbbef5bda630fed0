// Incidents: each root cause, how long it lasted, what it reached, and who consumed that meanwhile.

const INCIDENT_STATES = {
  open: ["Open", "blocked"],
  waiting: ["Fixed; descendants wait", "blocked"],
  waived: ["Waived", "waived"],
  ended: ["Ended", "release"],
  false_alarm: ["False alarm", "unknown"],
};
const MOST_NAMED = 6;

function duration(seconds) {
  const [days, hours, minutes] = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60].map(Math.floor);
  const parts = days ? [`${days} d`, hours && `${hours} h`] : [hours && `${hours} h`, minutes && `${minutes} min`];
  return parts.filter(Boolean).join(" ") || "under a minute";
}

const incidentState = ({ state }) => el("span", { class: `verdict state is-${INCIDENT_STATES[state][1]}` }, INCIDENT_STATES[state][0]);
const lasted = ({ seconds, fixed_at: fixedAt }) => duration(seconds) + (fixedAt ? "" : " so far");
const withCommas = (nodes) => nodes.flatMap((node, index) => (index ? [", ", node] : [node]));

function incidentsAt(row, key) {
  return DATA.incidents.filter(({ reached }) => Object.hasOwn(reached, row.id) && reached[row.id].some((span) => spanMeets(span, key)));
}

function rootLinks({ asset, partitions }) {
  const spans = partitions.map((span) => (partitions.length > 1 ? cellLink(asset, span, spanText(span)) : spanText(span)));
  return [el("strong", {}, cellLink(asset, partitions[0])), " ", el("span", { class: "muted" }, withCommas(spans))];
}

function incidentLine(incident) {
  return el("div", {}, el("p", {}, rootLinks(incident)), el("p", {}, incidentState(incident), ` · ${lasted(incident)} · found ${incident.found_at}`));
}

function useLine({ consumer, at, asset, partition, waived, status }) {
  const remarks = [`at ${at.slice(0, 10)} ${at.slice(11, 19)} UTC`, waived && "on a waiver", status !== "done" && status].filter(Boolean).join(", ");
  return el("p", {}, el("strong", {}, consumer), " read ", cellLink(asset, partition), partition !== WHOLE && ` ${partition}`, el("br"), aside(remarks));
}

/** Paper has no button for the rest, so there `isWhole` lists them all. */
function incidentsTable(isWhole) {
  const isShown = assetFilter();
  const listed = (items, draw, className) => longList(items, draw, { first: isWhole ? Infinity : MOST_NAMED, className });
  const reachOf = ({ asset, reached, waiting, partitions }) => {
    const ids = Object.keys(reached);
    const chip = (id) => el("span", { class: `chip${waiting.includes(id) ? " waiting" : ""}` }, cellLink(id, reached[id]?.[0] ?? partitions[0]), waiting.includes(id) && " (not rebuilt)");
    const exposures = readersOf(EXPOSURES, new Set(ids)).map((row) => row.id);
    return listed([...ids.filter((id) => id !== asset), ...exposures], chip, "chips") ?? aside("nothing else");
  };
  return {
    headers: ["State", "Root cause", "Lasted", "Reached", "Consumed meanwhile"],
    items: DATA.incidents.filter(({ asset, reached }) => [asset, ...Object.keys(reached)].some(isShown)),
    cellsOf: (incident) => [
      incidentState(incident),
      [el("p", {}, rootLinks(incident)), lines(incident.causes)],
      lines(
        el("strong", {}, lasted(incident)),
        incident.seconds_to_end > incident.seconds + 59 && `${duration(incident.seconds_to_end)} until all was rebuilt`,
        [["bad since", incident.bad_since], ["found", incident.found_at], [incident.state === "false_alarm" ? "withdrawn" : "fixed", incident.fixed_at]].map(([word, at]) => at && el("span", { class: "muted time" }, `${word} ${at}`)),
      ),
      reachOf(incident),
      listed(incident.uses, useLine, "stack") ?? aside("no consumer on record"),
    ],
  };
}
