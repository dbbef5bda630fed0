"""When good evidence under one key ends a failure that was recorded under another.

A failure with no partition would otherwise stand for ever in a project that has moved on to
partitions, as would a day's in a table that is now built whole, or by the month.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from evidence_tool.artifacts.model import FRESHNESS, Asset
from evidence_tool.common.partitions import UNPARTITIONED, enclosing, holds
from evidence_tool.verdict.history import Failure
from evidence_tool.verdict.record import Build, Check

Renewal = tuple[str, datetime, bool]  # a key, when it was renewed, and whether it is known to be fresh


class Renewals:
    """The partitions that a run has newly found usable."""

    def __init__(self) -> None:
        self._at: dict[tuple[str, str], Renewal] = {}
        self._within: dict[tuple[str, str], list[Renewal]] = defaultdict(list)
        self._whole_tables: set[str] = set()
        self._undivided: dict[str, Renewal] = {}

    def add(
        self, asset: Asset, partitioned: bool, key: str, build: Build | None, checks: list[Check]
    ) -> None:
        """A build renews an asset. One with no build is renewed by all of its checks running."""
        if asset.has_build:
            renewed = build.finished_at if build and build.wrote else None
        else:
            times = [check.finished_at for check in checks if check.finished_at and check.ran]
            renewed = min(times) if times and len(times) == len(checks) else None
        if renewed:
            fresh = not asset.has_freshness_rule or any(check.kind == FRESHNESS for check in checks)
            self._at[asset.id, key] = renewal = (key, renewed, fresh)
            for outer in (*enclosing(key), UNPARTITIONED):
                self._within[asset.id, outer].append(renewal)
            if not partitioned:
                self._whole_tables.add(asset.id)
            elif not asset.partition_column and not asset.batch_grain:
                # Its keys are only labels: what was found usable is the whole table.
                self._undivided[asset.id] = (UNPARTITIONED, renewed, fresh)

    def mend(self, failure: Failure) -> Failure:
        asset, key = failure[:2]
        around = [
            self._at[slot]
            for outer in (*enclosing(key), UNPARTITIONED)
            if (slot := (asset, outer)) in self._at
        ]
        around += [self._undivided[asset]] if asset in self._undivided else []
        keys = {
            key if asset in self._whole_tables else own
            for own, renewed, fresh in (*around, *self._within.get((asset, key), ()))
            if own != key and renewed > failure.at and (fresh or not failure.stale)
        }
        # Any one partition ends a failure that had none.
        return failure._replace(
            mended_by=failure.mended_by | ({key} if keys and key == UNPARTITIONED else keys)
        )


def is_mended(mended_by: Iterable[str], key: str) -> bool:
    return any(holds(newer, key) for newer in mended_by)
