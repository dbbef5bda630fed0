"""Which snapshot an Iceberg table had at each moment, as far as its metadata still shows."""

from bisect import bisect_right
from datetime import UTC, datetime
from itertools import zip_longest
from typing import TYPE_CHECKING

from evidence_tool.verdict.snapshots import LogEntry

if TYPE_CHECKING:
    from pyiceberg.table.metadata import TableMetadata


def snapshot_log(table: "TableMetadata", is_built: bool) -> list[LogEntry]:
    """`is_built`: dbt writes the table, so a write to a branch may be its own."""
    entries = [*_main_branch(table), *(_other_branches(table) if is_built else ())]
    return sorted(entries, key=lambda entry: entry.since)


def _main_branch(table: "TableMetadata") -> list[LogEntry]:
    """pyiceberg drops an expired snapshot from the log, so that the one before seems to have lasted."""
    parents = {snapshot.snapshot_id: snapshot.parent_snapshot_id for snapshot in table.snapshots}
    commits = sorted([*(file.timestamp_ms for file in table.metadata_log), table.last_updated_ms])
    log = table.snapshot_log
    logged = {entry.snapshot_id for entry in log}
    entries = []
    for entry, following in zip_longest(log, log[1:]):
        if following is None:
            is_unbroken = entry.snapshot_id == table.current_snapshot_id
        else:
            is_unbroken = _logged_ancestor(following.snapshot_id, parents, logged) == entry.snapshot_id
        # Before a gap, a snapshot is known to have lasted only until the table's next commit.
        next_commit = bisect_right(commits, entry.timestamp_ms)
        is_known = is_unbroken or 0 < next_commit < len(commits)
        entries.append(_entry(entry.timestamp_ms, entry.snapshot_id if is_known else None))
        if (
            is_known
            and not is_unbroken
            and not (following and following.timestamp_ms <= commits[next_commit])
        ):
            entries.append(_entry(commits[next_commit], None))
    return entries


def _logged_ancestor(snapshot_id: int, parents: dict[int, int | None], logged: set[int]) -> int | None:
    """The parent, passing over snapshots that came from a branch and were never current."""
    ancestor = parents.get(snapshot_id)
    for _ in parents:  # a bound, should damaged metadata hold a cycle
        if ancestor is None or ancestor in logged:
            return ancestor
        ancestor = parents.get(ancestor)
    return None


def _other_branches(table: "TableMetadata") -> list[LogEntry]:
    """After a write to another branch the snapshot is unknown: the build may have used either branch."""
    first_logged = {entry.snapshot_id: entry.timestamp_ms for entry in reversed(table.snapshot_log)}
    return [
        _entry(snapshot.timestamp_ms, None)
        for snapshot in table.snapshots
        if first_logged.get(snapshot.snapshot_id, float("inf")) > snapshot.timestamp_ms
    ]


def _entry(milliseconds: int, snapshot_id: int | None) -> LogEntry:
    since = datetime.fromtimestamp(milliseconds / 1000, UTC)
    return LogEntry(since, None if snapshot_id is None else str(snapshot_id))
