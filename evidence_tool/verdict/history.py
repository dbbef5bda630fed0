"""What the verdict may ask of earlier evidence. The ledger answers; by default nothing is known."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from evidence_tool.verdict.record import Record

Slot = tuple[str, str]  # an asset, and one of its partitions


class Failure(NamedTuple):
    asset_key: str
    partition_key: str
    at: datetime  # when it was last seen
    since: datetime  # from when the table held the bad data
    until: datetime | None = None  # for one that has ended: until when it did
    mended_by: frozenset[str] = frozenset()  # see `verdict.mending`
    stale: bool = False  # whether a source's freshness is among its causes
    waived: bool = False


class History:
    def records(self, slots: Mapping[Slot, datetime | None]) -> dict[Slot, Record]:
        """The record that stands for each slot that has one, if it ended after the time given."""
        return {}

    def failures(self) -> list[Failure]:
        """Every failure that stands. A table that --empty or --sample has cut down counts as one."""
        return []

    def past_failures(self, after: datetime) -> list[Failure]:
        """Each slot's last failure, where it ended after that time."""
        return []

    def last_built(self, asset_id: str) -> list[str]:
        """The partitions that the asset's newest build wrote."""
        return []
