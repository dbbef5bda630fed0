"""The answers that only the service gives: pages of a list, and errors. The others are those of `--json`."""

from msgspec import Struct

from evidence_tool.datasets.answers import Answer
from evidence_tool.datasets.listing import Listed
from evidence_tool.store.states import Event
from evidence_tool.verdict.definitions import Dataset


class DatasetPage(Struct):
    """`next` is the `after` of the next page, or null on the last."""

    datasets: list[Listed]
    next: str | None


class PartitionPage(Struct):
    """`next` is the `after` of the next page, or null on the last."""

    dataset: Dataset
    partitions: list[Answer]
    next: str | None


class EventPage(Struct):
    """Oldest first. `next` is the next page's `after` if that was given, else its `before`, or null."""

    events: list[Event]
    next: int | None


class Health(Struct):
    ok: bool


class ErrorMessage(Struct):
    """`error` is a word for programs, such as `not_found`. `message` gives the cause and the remedy."""

    error: str
    message: str
