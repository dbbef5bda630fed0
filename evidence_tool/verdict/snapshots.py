"""Which Iceberg snapshots were current when an asset was built."""

from bisect import bisect_right
from datetime import datetime
from typing import NamedTuple

from evidence_tool.artifacts.model import Asset, Project
from evidence_tool.verdict.ancestry import children_of, nearest_above
from evidence_tool.verdict.record import Record


class LogEntry(NamedTuple):
    """A table's snapshot from this moment until the next entry's."""

    since: datetime
    snapshot_id: str | None  # None where the catalog no longer shows which it was


SnapshotLogs = dict[str, list[LogEntry]]  # for each asset that is an Iceberg table, oldest first


class Snapshots:
    def __init__(self, project: Project, logs: SnapshotLogs) -> None:
        self._logs = logs
        self._assets = project.assets
        children = children_of({asset.id: asset.parents for asset in project.assets.values()}) if logs else {}
        self._sources = nearest_above(children, [(asset_id, asset_id) for asset_id in sorted(logs)])

    def newest(self, moment: datetime) -> str | None:
        """The last snapshot that any of the project's tables had at that moment."""
        entries = (_entry_at(log, moment) for log in self._logs.values())
        known = [entry for entry in entries if entry and entry.snapshot_id]
        return max(known).snapshot_id if known else None

    def fill(self, record: Record, earlier: Record | None) -> None:
        """`earlier` is the record of the run that built the table, where that is another run."""
        asset, build = self._assets[record.asset_key], record.build
        written_at = build.finished_at if build and build.wrote and not build.from_run else None
        if earlier:
            record.source_snapshots = earlier.source_snapshots
            record.source_snapshot_id = earlier.source_snapshot_id
            record.output_snapshot_id = earlier.output_snapshot_id
        elif self._logs and (written_at or not asset.has_build):
            read = [asset.id] if asset.kind == "source" else self._sources.get(asset.id, [])
            current = {key: self._current(self._assets[key], record.started_at) for key in read}
            record.source_snapshots = {key: snapshot for key, snapshot in current.items() if snapshot}
            if len(current) == 1:
                (record.source_snapshot_id,) = current.values()
            if written_at:
                record.output_snapshot_id = self._current(asset, written_at)
        record.lakehouse_snapshot_id = record.output_snapshot_id or record.source_snapshot_id

    def _current(self, asset: Asset, moment: datetime) -> str | None:
        log = self._logs.get(asset.id)
        if log is None:
            return None
        entry = _entry_at(log, moment)
        return asset.pinned_snapshot or (entry.snapshot_id if entry else None)


def _entry_at(log: list[LogEntry], moment: datetime) -> LogEntry | None:
    position = bisect_right(log, moment, key=lambda entry: entry.since)
    return log[position - 1] if position else None
