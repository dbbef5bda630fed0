"""Changes: the moments at which some of an asset's partitions got a new version."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import Struct

from evidence_tool.artifacts.model import Changes
from evidence_tool.verdict.definitions import Definition, Lookback
from evidence_tool.verdict.facts import AssetFact, Profiled, Report, Work
from evidence_tool.verdict.keys import WHOLE, shifted_keys

EVERY_PARTITION = (WHOLE,)


class Change(Struct, frozen=True, order=True, gc=False):
    at: datetime
    keys: tuple[str, ...]
    origin: str  # the dbt invocation, if any


def kind_of(work: Work, definition: Definition) -> Changes:
    """What this build changed. With no key, a model that builds by partition chooses its own rows."""
    kind = work.changes or definition.changes
    if kind == "partitions" and WHOLE in work.keys:
        return "whole" if definition.placeholder else "unknown"
    return kind


def keys_written(work: Work, definition: Definition) -> tuple[str, ...]:
    by_key = definition.divided and kind_of(work, definition) in ("partitions", "unknown")
    return work.keys if by_key else EVERY_PARTITION


def own_changes(
    facts: Iterable[AssetFact], definition: Definition, identity: str | None
) -> tuple[list[Change], str | None]:
    """The changes that the facts show, and the asset's identity after them.

    The identity is its relation, and for a view also its SQL. With a new one, every partition is new.
    """
    changes = []
    works = []
    for fact in facts:
        if isinstance(fact, Report) and fact.succeeded:
            changes.append(Change(fact.at, tuple({definition.rows_of(key): None for key in fact.keys}), ""))
        elif isinstance(fact, Profiled) and (found := dict(fact.unexplained_changes())):
            changes.append(Change(max(found.values()), tuple(found), ""))
        elif isinstance(fact, Work) and (fact.wrote or fact.half_written or definition.is_ephemeral):
            works.append(fact)
    if len(works) > 1:
        works.sort(key=lambda work: (work.built_at, work.at, work.invocation))
    for work in works:
        is_view = kind_of(work, definition) == "view"
        new = f"{(work.relation or '').casefold()} {work.sql_digest or work.checksum if is_view else ''}"
        at = work.built_at if work.build else work.started
        if new != identity and (identity is not None or is_view):
            changes.append(Change(at, EVERY_PARTITION, work.invocation))
        elif not is_view:
            changes.append(Change(at, keys_written(work, definition), work.invocation))
        identity = new
    return changes, identity


def seen_through(view: Definition, lookback: Lookback, changes: Iterable[Change]) -> Iterator[Change]:
    """A parent's changes, as changes of a view that reads it."""
    for change in changes:
        if change.keys == EVERY_PARTITION:
            yield change
        elif not view.divided or not isinstance(lookback, int):
            yield Change(change.at, EVERY_PARTITION, change.origin)
        elif lookback:
            later = {
                shifted for key in change.keys for shifted in shifted_keys(key, range(lookback + 1), "day")
            }
            yield Change(change.at, tuple(sorted(later)), change.origin)
        else:
            yield change


def merged(changes: Iterable[Change]) -> list[Change]:
    """One for each invocation and set of keys, so that a long chain of views does not pile them up."""
    latest: dict[object, Change] = {}
    for change in changes:
        if change.at > latest.setdefault(alike := (change.origin or change.at, change.keys), change).at:
            latest[alike] = change
    return sorted(latest.values())
