"""Which partitions a report shows, and which of them concern each asset."""

from msgspec import Struct

from evidence_tool.common import partitions
from evidence_tool.common.partitions import Grain, Period
from evidence_tool.common.text import count
from evidence_tool.store import history
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.taints import TaintIndex

DEFAULT_PARTITIONS = 120


class Columns(Struct):
    keys: list[str]
    # The families of each asset's stored keys. None where keys were asked for, which concern every asset.
    families: dict[str, set[str]] | None = None
    left_out: list[str] = []

    @property
    def is_everything(self) -> bool:
        return self.families is not None and not self.left_out

    def is_keyless(self, definition: Definition) -> bool:
        """Whether it has only been run with no partition, while others have partitions."""
        if self.families is None or self.keys == [WHOLE] or not definition.dataset.partitioned:
            return False
        return self.families[definition.id] <= {WHOLE}

    def is_one_cell(self, definition: Definition) -> bool:
        return not definition.dataset.partitioned or self.is_keyless(definition)

    def families_of(self, definition: Definition) -> set[str] | None:
        """None where every column concerns the asset."""
        if self.families is None or self.keys == [WHOLE] or self.is_one_cell(definition):
            return None
        return self.families[definition.id]


def choose_columns(view: LedgerView, partition: str | None) -> Columns:
    """Those asked for. By default the last periods, then the keys that are no times."""
    if partition is not None:
        return Columns(partitions.expand(partition))
    assets = [asset for asset, known in view.definitions().items() if known.dataset.partitioned]
    if view.recorded_by:
        stored = {asset: view.keys_of(asset) for asset in assets}
    else:
        stored = history.keys_by_asset(view.db, assets)
    distinct = {key for keys in stored.values() for key in keys}
    family = {key: partitions.family(key) for key in distinct}
    families = {asset: {family[key] for key in stored.get(asset, ())} for asset in assets}
    columns = Columns([], families, [])
    _add_periods(columns, [period for key in distinct if (period := partitions.period_of(key))])
    _add_named(columns, view, stored, sorted(key for key in distinct if family[key] not in ("time", WHOLE)))
    if not columns.keys or any(WHOLE in family and len(family) > 1 for family in families.values()):
        columns.keys.append(WHOLE)
    return columns


def _add_periods(columns: Columns, stored: list[Period]) -> None:
    """Every period from the first stored to the last, so that a missing one shows."""
    if not stored:
        return
    grains = {period.grain for period in stored}
    grain: Grain = "day" if grains & {"day", "hour"} else "month" if "month" in grains else "year"
    first = partitions.period_at(min(period.start for period in stored), grain)
    last = partitions.period_at(max(period.start for period in stored), grain)
    recent = [last.shifted(-steps) for steps in reversed(range(DEFAULT_PARTITIONS))]
    columns.keys += [period.key for period in recent if period >= first]
    if first < recent[0]:
        earlier = partitions.span(sorted({first.key, recent[0].shifted(-1).key}))
        columns.left_out.append(
            f"Earlier {grain}s are left out, but for their open incidents. --partition {earlier} shows them."
        )


def _add_named(columns: Columns, view: LedgerView, stored: dict[str, list[str]], named: list[str]) -> None:
    """Where there are too many, only keys with no trouble are left out."""
    troubled = _troubled(view, stored, set(named)) if len(named) > DEFAULT_PARTITIONS else set(named)
    quiet = [key for key in named if key not in troubled]
    room = max(0, DEFAULT_PARTITIONS - len(troubled))
    columns.keys += sorted([*troubled, *quiet[:room]])
    if rest := quiet[room:]:
        columns.left_out.append(
            f"Left out: {count(len(rest), 'key')} from {rest[0]} on, in which all that has evidence is "
            "usable and has never failed. --partition KEY shows one."
        )


def _troubled(view: LedgerView, stored: dict[str, list[str]], named: set[str]) -> set[str]:
    evaluator, found = view.evaluator, set()
    for asset, keys in stored.items():
        keys = [key for key in keys if key in named and key not in found]
        evaluator.knowledge.forget_facts()
        evaluator.knowledge.load([asset], keys)
        taints = TaintIndex(evaluator.knowledge.state(asset).taints)
        found |= {
            key
            for key in keys
            if evaluator.answer(asset, key).verdict not in ("release", "note") or taints.positions(key)
        }
    return found
