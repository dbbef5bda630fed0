"""Which Iceberg snapshots were current when an asset was built."""

from bisect import bisect_right
from datetime import datetime

from evidence_tool.artifacts.model import Asset, Project
from evidence_tool.verdict.ancestry import children_of, nearest_above
from evidence_tool.verdict.evidence import Evidence
from evidence_tool.verdict.record import Record

# For each asset that is an Iceberg table: when each snapshot became current, oldest first.
SnapshotLogs = dict[str, list[tuple[datetime, str]]]


class Snapshots:
    def __init__(self, project: Project, logs: SnapshotLogs) -> None:
        self._logs = logs
        self._assets = project.assets
        children = children_of({asset.id: asset.parents for asset in project.assets.values()}) if logs else {}
        self._sources = nearest_above(children, [(asset_id, asset_id) for asset_id in sorted(logs)])

    def newest(self, moment: datetime) -> str | None:
        """The last snapshot that any of the project's tables had at that moment."""
        entries = (entry for log in self._logs.values() for entry in log if entry[0] <= moment)
        return max(entries, default=(moment, None))[1]

    def fill(self, record: Record, evidence: Evidence) -> None:
        asset, earlier = evidence.asset, evidence.earlier
        if (
            earlier and asset.has_build and not evidence.written_at
        ):  # the build is the stored one, and so are its snapshots
            record.source_snapshots = earlier.source_snapshots
            record.output_snapshot_id = earlier.output_snapshot_id
        elif self._logs and (evidence.written_at or not asset.has_build):
            read = [asset.id] if asset.kind == "source" else self._sources.get(asset.id, [])
            current = {one: self._current(self._assets[one], evidence.started) for one in read}
            record.source_snapshots = {one: snapshot for one, snapshot in current.items() if snapshot}
            if evidence.written_at:
                record.output_snapshot_id = self._current(asset, evidence.written_at)
        if len(record.source_snapshots) == 1:
            (record.source_snapshot_id,) = record.source_snapshots.values()
        record.lakehouse_snapshot_id = record.output_snapshot_id or record.source_snapshot_id

    def _current(self, asset: Asset, moment: datetime) -> str | None:
        log = self._logs.get(asset.id)
        if log is None:
            return None
        position = bisect_right(log, moment, key=lambda entry: entry[0])
        return asset.pinned_snapshot or (log[position - 1][1] if position else None)
