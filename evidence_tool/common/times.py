"""Moments and durations, as people type them and as the ledger stores them."""

import re
import time
from datetime import UTC, datetime, timedelta

from evidence_tool.common.errors import EvidenceError

_UNITS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_TERM = re.compile(
    r"(\d{1,9}(?:\.\d+)?) *(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *"
)
_LONGEST = timedelta(days=36_500)


class Clock:
    """The real clock. Tests pass one that they move by hand."""

    def now(self) -> datetime:
        return datetime.now(UTC)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


def utc(moment: datetime) -> datetime:
    """The moment in UTC. One with no zone is taken as UTC, as dbt writes them."""
    if moment.tzinfo is UTC:
        return moment
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError as error:
        raise EvidenceError(f"The time {moment.isoformat()} is out of range. Correct it.") from error


def stamp(moment: datetime) -> str:
    """Text of fixed width, which sorts as the moments do."""
    return utc(moment).isoformat(timespec="microseconds")[:-6] + "Z"


def format_time(moment: datetime | str) -> str:
    """A moment or a stamp, to the second."""
    text = moment if isinstance(moment, str) else stamp(moment)
    return f"{text[:10]} {text[11:19]} UTC"


def parse_time(text: str) -> datetime:
    try:
        return utc(datetime.fromisoformat(text.strip().upper().replace("/", "-").removesuffix(" UTC")))
    except ValueError as error:
        raise EvidenceError(f"{text!r} is not a time. Write 2026-04-17 or 2026-04-17T06:30:00Z.") from error


def parse_duration(text: str) -> timedelta:
    spelled = text.strip().lower()
    if not spelled or _TERM.sub("", spelled):
        raise EvidenceError(f"{text!r} is not a duration. Write it with a unit: 90s, 15m, 1h30m or 7d.")
    seconds = sum(float(amount) * _UNITS[unit[0]] for amount, unit in _TERM.findall(spelled))
    if seconds > _LONGEST.total_seconds():
        raise EvidenceError(f"The duration {text!r} is over the limit of 100 years. Shorten it.")
    return timedelta(seconds=seconds)


def parse_seconds(text: str) -> timedelta:
    """A duration, or a bare number of seconds."""
    return parse_duration(f"{text}s" if text.replace(".", "", 1).isdecimal() else text)
