"""The checks that a model lacks, as far as their arguments can be inferred."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from evidence_tool.artifacts.hints import ModelHints
from evidence_tool.artifacts.model import FIVE_CHECKS, Asset, CheckSpec

_COLUMN = re.compile(r'[^\W\d]\w*|"[^"{}]+"|`[^`{}]+`')


class ModelAdvice(Struct):
    id: str
    name: str
    described_in: str | None
    has: list[str]  # of the five checks
    other_tests: int
    suggested: dict[str, dict[str, Any]]  # the arguments of each lacking check that can be inferred
    covered: list[str] = []  # lacking checks whose work other tests do
    partition_column: str | None = None


def advise(asset: Asset, checks: list[CheckSpec], hints: ModelHints, partitioned: bool) -> ModelAdvice:
    column = _partition_column(asset, hints) if partitioned else None
    scope = {"partition_column": column} if column else {}
    key = _row_key(asset, hints, column)
    # A row whose partition column is NULL is in no partition, so that column's rate would always be 0.
    exempt = _folded([*hints.not_null, *filter(None, [column, asset.partition_column])])
    required = [name for name in key if _fold(name) not in exempt]

    inferred: dict[str, dict[str, Any]] = {"row_count": {"min_rows": 1, **scope}}
    if key:
        inferred["duplicate_idempotency"] = {"key": key if len(key) > 1 else key[0], **scope}
    if required:
        inferred["required_field_null_rate"] = {"columns": required, **scope}
    if column:
        inferred["partition_completeness"] = scope
    is_covered = {
        "row_count": hints.has_rows and not column,
        "duplicate_idempotency": any(
            not key or _folded(unique_key) <= _folded(key) for unique_key in hints.unique_keys
        ),
        "required_field_null_rate": bool(hints.not_null) and not required,
    }
    has = [kind for kind in FIVE_CHECKS if any(check.kind == kind for check in checks)]
    covered = [kind for kind in FIVE_CHECKS if is_covered.get(kind) and kind not in has]
    return ModelAdvice(
        id=asset.id,
        name=asset.name,
        described_in=asset.described_in,
        has=has,
        other_tests=sum(check.kind not in FIVE_CHECKS for check in checks),
        suggested={kind: arguments for kind, arguments in inferred.items() if kind not in has + covered},
        covered=covered,
        partition_column=column,
    )


def _partition_column(asset: Asset, hints: ModelHints) -> str | None:
    column = asset.partition_column or hints.partition_by or hints.time_dimension
    return column if column and _COLUMN.fullmatch(column) else None


def _row_key(asset: Asset, hints: ModelHints, partition_column: str | None) -> list[str]:
    """`unique_key` is no row's key where it is the partition column: it then says which rows to replace."""
    configured = [name.strip() for names in asset.unique_key for name in names.split(",")]
    if partition_column and _folded(configured) == {_fold(partition_column)}:
        configured = []
    return next(
        (key for key in (configured, *hints.unique_keys) if key and all(map(_COLUMN.fullmatch, key))), []
    )


def _fold(name: str) -> str:
    """The checks find a column in any case, quoted or not."""
    return name.strip('"`').lower()


def _folded(names: Iterable[str]) -> set[str]:
    return set(map(_fold, names))
