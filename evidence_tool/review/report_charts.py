"""What a cell gives its row's charts: a row count and a null rate, with the ranges that were expected."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from evidence_tool.artifacts.model import VOLUME
from evidence_tool.review.report_model import Cell
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import Evaluation
from evidence_tool.verdict.evaluator import Evaluator
from evidence_tool.verdict.judge import row_count
from evidence_tool.verdict.record import Check


class _Rate(NamedTuple):
    """Of nulls in one column. The greatest is the one to chart."""

    is_flagged: bool
    rate: float
    expected: tuple[float, ...] = ()


def measure(
    cell: Cell, evaluator: Evaluator, definition: Definition, evaluation: Evaluation, key: str
) -> None:
    """A table with no partitions is charted with what each day's run measured."""
    own = evaluator.facts_at(definition.id, evaluation.partition_key)
    if own.key != key:
        return
    checks = [result.check for result in own.results.values()]
    version = evaluation.version if definition.divided else own.profile
    cell.rows = version.rows if version else row_count(checks, key, definition.partition_column)
    for check in version.checks if version else ():
        checks.append(check)
        if check.kind == VOLUME and check.thresholds:
            limits: Mapping[str, Any] = check.thresholds
            cell.expected_rows = limits["min_rows"], limits["max_rows"]
    rates = [rate for check in checks if check.measurements for rate in _rates(check)]
    if version and version.rows:
        rates.append(_Rate(False, max(version.nulls.values(), default=0) / version.rows))
    if worst := max(rates, default=None):
        cell.null_rate = worst.rate
        cell.expected_null_rate = (worst.expected[0], worst.expected[1]) if worst.expected else None


def _rates(check: Check) -> Iterator[_Rate]:
    rates = (check.measurements or {}).get("rates")
    limits: Mapping[str, Any] = check.thresholds or {}
    for column, rate in rates.items() if isinstance(rates, dict) else ():
        if rate is not None and column in limits.get("min_rates", ()):
            low, high = limits["min_rates"][column], limits["max_rates"][column]
            yield _Rate(not low <= rate <= high, rate, (low, high))
        elif rate is not None:
            yield _Rate(check.status != "passed", rate)
