"""What the verdict may ask of earlier evidence. The ledger answers; by default nothing is known."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from evidence_tool.verdict.record import Record

Slot = tuple[str, str]  # an asset, and one of its partitions


class Failure(NamedTuple):
    asset_key: str
    partition_key: str
    at: datetime
    # Other partitions, of another grain, in which the asset has since been built and found usable.
    mended_by: frozenset[str] = frozenset()


class History:
    def records(self, slots: Collection[Slot]) -> dict[Slot, Record]:
        """The record that stands for each slot that has one."""
        return {}

    def failures(self) -> list[Failure]:
        """Every failure that stands, and is not waived."""
        return []

    def last_built(self, asset_id: str) -> list[str]:
        """The partitions that the asset's newest build wrote."""
        return []
