"""Which time spines MetricFlow may join a metric to."""

from collections.abc import Collection

from evidence_tool.artifacts.semantic_types import SemanticMetric, TimeSpine
from evidence_tool.lineage.windows import GRAINS

_FINEST_FIRST = ("nanosecond", "microsecond", "millisecond", "second", "minute", *GRAINS)


def spines_joined(
    metric: SemanticMetric, grains: Collection[str | None], spines: list[TimeSpine]
) -> list[TimeSpine]:
    """`grains` are those of the metric's time dimensions, so no query of it is finer than they are."""
    filters = [*metric.filters, *(text for operand in metric.operands for text in operand.filters)]
    text = " ".join(filters).lower()
    is_joined = metric.type == "cumulative" or any(
        operand.offset or operand.offset_to_grain or operand.joins_time_spine for operand in metric.operands
    )
    # A query takes the coarsest spine that is fine enough, or the one that defines its custom grain.
    finest = min(map(_rank, grains), default=0)
    chosen = max((rank for spine in spines if (rank := _rank(spine.grain)) <= finest), default=0)
    return [
        spine
        for spine in spines
        if (is_joined and (spine.custom_grains or not spine.grain or _rank(spine.grain) >= chosen))
        or any(grain.lower() in text for grain in spine.custom_grains)
    ]


def _rank(grain: str | None) -> int:
    name = (grain or "").lower()
    return _FINEST_FIRST.index(name) if name in _FINEST_FIRST else 0
