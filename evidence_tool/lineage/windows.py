"""Time windows: given the time that a metric is asked about, the time that it reads.

A time is a whole number of hours, and a span includes both of its ends.
"""

import calendar
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

Span = tuple[int, int]
WindowKind = Literal[
    "offset", "compare", "trailing", "leading", "periods", "period_start", "earlier", "later", "all"
]

_ORIGIN = datetime(1, 1, 1)  # noqa: DTZ001 (a Monday, on the partitions' wall clock)
_HOURS = {"hour": 1, "day": 24, "week": 168}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_PER_HOUR = {"minute": 60, "second": 3600, "millisecond": 3600_000, "microsecond": 3600_000_000}
GRAINS = (*_HOURS, *_MONTHS)


class Window(NamedTuple):
    """schemas/lineage_graph.schema.json describes each kind."""

    kind: WindowKind
    count: int = 0  # type: ignore[assignment]
    grain: str | None = None
    reset: str | None = None
    step: str | None = None  # the grain of the time dimension, at which the window slides


def hours(moment: datetime) -> int:
    return (moment - _ORIGIN) // timedelta(hours=1)


def moment(time: int) -> datetime:
    return _ORIGIN + timedelta(hours=time)


# A span that touches one of these has no bound on that side.
EARLIEST = hours(_ORIGIN.replace(year=1000))
LATEST = hours(_ORIGIN.replace(year=9000))


def sized(kind: WindowKind, count: int, unit: str) -> Window | None:
    """A window of `count` units, or None for a unit of unknown length, such as a fiscal month."""
    unit = unit.lower().removesuffix("s")
    if unit in _PER_HOUR and kind != "offset":  # hours are the finest partitions, so round outwards
        return Window(kind, -(-count // _PER_HOUR[unit]) + 1, "hour")
    return Window(kind, count, unit) if unit in GRAINS else None


def merged(spans: Iterable[Span]) -> tuple[Span, ...]:
    """The same times as the fewest spans, in order."""
    result: list[Span] = []
    for first, last in sorted(spans):
        if result and first <= result[-1][1] + 1:
            result[-1] = (result[-1][0], max(last, result[-1][1]))
        else:
            result.append((first, last))
    return tuple(result)


def spans_read(window: Window, span: Span, key_grain: str) -> list[Span]:
    """What `window` reads to give its values over `span`, when partitions are of `key_grain`."""
    first, last = span
    grain = window.grain or key_grain
    step = min(window.step or min(key_grain, "day", key=GRAINS.index), grain, key=GRAINS.index)
    match window.kind:
        case "offset":
            return [_offset(span, -window.count, grain)]
        case "compare":
            return [span, _offset(span, -window.count, grain)]
        case "period_start":
            return _period_starts(span, grain, step)
        case "trailing":
            first = min(first, _shift(_shift(_floor(first, step), -window.count, grain), 1, step))
        case "leading":
            beyond = _shift(_floor(last, step), window.count, grain)
            last = LATEST if LATEST in (beyond, last) else max(last, beyond - 1)
        case "periods":
            period = max(window.step or key_grain, key_grain, key=GRAINS.index)
            first = _shift(_floor(first, period), 1 - window.count, period)
        case "earlier":
            first = EARLIEST
        case "later":
            last = LATEST
        case "all":
            first, last = EARLIEST, LATEST
    if window.reset:
        first = max(first, _floor(span[0], window.reset))
    return [(first, last)]


def _floor(time: int, grain: str) -> int:
    if grain in _HOURS:
        return max(EARLIEST, time - time % _HOURS[grain])
    day = moment(time)
    return hours(day.replace(month=day.month - (day.month - 1) % _MONTHS[grain], day=1, hour=0))


def _shift(time: int, count: int, grain: str) -> int:
    """As warehouses add intervals: a month before March 31 is the last day of February."""
    if time in (EARLIEST, LATEST):
        return time
    if grain in _HOURS:
        return min(LATEST, max(EARLIEST, time + count * _HOURS[grain]))
    day = moment(time)
    year, month = divmod(day.year * 12 + day.month - 1 + count * _MONTHS[grain], 12)
    if not 1000 <= year < 9000:
        return EARLIEST if count < 0 else LATEST
    return hours(day.replace(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1])))


def _offset(span: Span, count: int, grain: str) -> Span:
    first, last = span
    start, end = _shift(first, count, grain), _shift(last, count, grain)
    if grain in _HOURS or last == LATEST or first // 24 == last // 24:
        return start, end
    if last + 1 == _floor(last + 1, "month") and first <= _floor(last, "month"):
        return start, max(start, _shift(last + 1, count, grain) - 1)  # a whole month stays whole
    # Several days can land on a shorter month's last day, and then each of its hours may be read.
    if moment(start).day != moment(first).day or start > end:
        start = _floor(start, "day")
    if moment(end).day != moment(last).day:
        end = min(LATEST, _floor(end, "day") + 23)
    return start, end


def _period_starts(span: Span, grain: str, step: str) -> list[Span]:
    start, last = _floor(span[0], grain), span[1]
    if start == EARLIEST or last - start > 366 * 24:  # too many to list: take all that lies between
        return [(start, last)]
    starts = []
    while start <= last and start < LATEST:
        starts.append((start, _shift(start, 1, step) - 1))
        start = _shift(start, 1, grain)
    return starts or [span]
