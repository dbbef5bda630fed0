// Partition keys: how they relate, and how a column of them is labelled.

const WHOLE = "unpartitioned";
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
const TIME_KEY = /^(?:(?:19|20)\d\d|(\d{4})-(\d\d)(?:-(\d\d)(?:T(\d\d))?)?)$/;

const isTime = (key) => TIME_KEY.test(key);

/** Only a time has parts: `region=eu` does not hold `region=eu-west`. */
const holds = (outer, inner) => outer === inner || (isTime(outer) && isTime(inner) && inner.startsWith(outer));

/** An hour's day, a day's month, a month's year. */
const parentOf = (key) => (isTime(key) && key.length > 4 ? key.slice(0, -3) : null);

function partsOf(key) {
  const [, year, month, day, hour] = key.match(TIME_KEY) ?? [];
  const numbered = (length, mark, first) => Array.from({ length }, (_, index) => key + mark + String(first + index).padStart(2, "0"));
  if (hour || !isTime(key)) return [];
  if (day) return numbered(24, "T", 0);
  return numbered(month ? new Date(Date.UTC(year, month, 0)).getUTCDate() : 12, "-", 1);
}

/** What the parts of a key are called. */
const partNoun = (key) => ({ 4: "month", 7: "day", 10: "hour" })[key.length];

/** The two ends of a range of times. Any other key is both. */
function endsOf(span) {
  const ends = span.split("..");
  return ends.length === 2 && ends.every(isTime) ? ends : [span, span];
}

function spanMeets(span, key) {
  const [first, last] = endsOf(span);
  return span === key || (isTime(first) && isTime(key) && key + "~" >= first && key <= last + "~");
}

const spanText = (span) => [...new Set(endsOf(span))].join(" to ");

const LONGEST_LABEL = 28;

function sharedLength(text, other) {
  let length = 0;
  while (length < text.length && text[length] === other?.[length]) length += 1;
  return length;
}

/** A long text keeps its start, and the places where it parts from its neighbours. */
function distinctPart(text, neighbours) {
  if (text.length <= LONGEST_LABEL) return text;
  const places = [0, ...neighbours.filter(Boolean).map((other) => sharedLength(text, other))];
  const kept = Array.from(text.split(""), (letter, index) => (places.some((at) => index >= at - 6 && index < at + 10) ? letter : "\n"));
  return kept.join("").replace(/\n+/g, "…");
}

/** For each key its own label, and that of the stretch it is in. Keys that are no times come sorted. */
function columnsOf(keys) {
  const valueOf = (key) => key?.replace(/^\w+=(?=.)/, "");
  return keys.map((key, position) => {
    const [, year, month, day, hour] = key.match(TIME_KEY) ?? [];
    if (hour) return { key, group: key.slice(0, 10), text: hour };
    if (day) return { key, group: `${MONTHS[month - 1]} ${year}`, text: String(+day), isWeekend: new Date(key).getUTCDay() % 6 === 0 };
    if (month) return { key, group: year, text: MONTHS[month - 1] };
    const text = distinctPart(valueOf(key), [valueOf(keys[position - 1]), valueOf(keys[position + 1])]);
    return { key, group: key.match(/^(\w+)=./)?.[1] ?? "", text, isWide: true };
  });
}

/** Neighbours that share a label, such as the days of a month. */
function stretchesOf(columns) {
  const found = [];
  for (const { group, isWide } of columns) {
    if (found.at(-1)?.group === group) found.at(-1).length += 1;
    else found.push({ group, isWide, length: 1 });
  }
  return found;
}
