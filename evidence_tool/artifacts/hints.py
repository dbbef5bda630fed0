"""What a manifest hints about its models: their partition columns, and what their tests already ensure.

Only `init` needs these, so they are decoded apart from the project.
"""

import re
from pathlib import Path
from typing import Any

from msgspec import Struct

from evidence_tool.artifacts.assets import text
from evidence_tool.artifacts.decode import decode_file
from evidence_tool.artifacts.manifest import MANIFEST
from evidence_tool.artifacts.model import PACKAGE, Asset, CheckSpec, Project
from evidence_tool.artifacts.nodes import DependsOn

_NOT_NULL_TESTS = ("not_null", "dbt.not_null", "dbt_expectations.expect_column_values_to_not_be_null")
_UNIQUE_TESTS = (
    "unique",
    "dbt.unique",
    "dbt_utils.unique_combination_of_columns",
    "dbt_expectations.expect_column_values_to_be_unique",
    "dbt_expectations.expect_compound_columns_to_be_unique",
)
_HAS_ROWS_TEST, _COUNT_TEST = (
    "dbt_utils.at_least_one",
    "dbt_expectations.expect_table_row_count_to_be_between",
)
# A column cut to its day or hour, as in a dimension's `expr` or in one of Iceberg's transforms.
_TRUNCATED = re.compile(
    r"(?:date|days?|hours?)\((\w+)\)|cast\((\w+) as date\)|(\w+)::date|date_trunc\('(?:day|hour)', ?(\w+)\)",
    re.IGNORECASE,
)
_TIME_NAME = re.compile(r"(?:^|_)(?:date|day|dt|ds|time|timestamp|ts|at)(?:_|$)", re.IGNORECASE)


class ModelHints(Struct):
    """Tests that only warn, or that look at only some rows, are left out."""

    partition_by: str | None = None
    time_dimension: str | None = None  # the column behind its semantic model's main time dimension
    unique_keys: list[list[str]] = []
    not_null: list[str] = []
    has_rows: bool = False


class Hints(Struct):
    models: dict[str, ModelHints]  # by asset id
    has_package: bool  # whether dbt found the five checks' macros


class _Arguments(Struct, gc=False):
    combination_of_columns: Any = None
    column_list: Any = None
    row_condition: Any = None
    min_value: Any = None


class _Test(Struct, gc=False):
    kwargs: _Arguments | None = None


class _Config(Struct, gc=False):
    partition_by: Any = None


class _Node(Struct, gc=False):
    config: _Config | None = None
    test_metadata: _Test | None = None


class _TimeParams(Struct):
    time_granularity: str | None = None
    validity_params: Any = None


class _Dimension(Struct):
    name: str = ""
    type: str = ""
    expr: Any = None
    is_partition: bool | None = None
    type_params: _TimeParams | None = None


class _Defaults(Struct):
    agg_time_dimension: str | None = None


class _SemanticModel(Struct):
    depends_on: DependsOn | None = None
    defaults: _Defaults | None = None
    dimensions: list[_Dimension] | None = None


class _Macro(Struct, gc=False):
    pass


class _File(Struct):
    nodes: dict[str, _Node]
    semantic_models: dict[str, _SemanticModel] | None = None
    macros: dict[str, _Macro] | None = None


def read_hints(target_dir: Path, project: Project) -> Hints:
    file, _ = decode_file(target_dir / MANIFEST, _File)
    models = {key: ModelHints() for key in project.assets}
    for key, node in file.nodes.items():
        if key in models and node.config:
            models[key].partition_by = _partition_by(node.config.partition_by, project.assets[key])
        elif key in project.checks and node.test_metadata:
            for owner in project.checks[key].owners:
                _note_test(models[owner], project.checks[key], node.test_metadata.kwargs or _Arguments())
    time_columns: dict[str, set[str]] = {}
    for semantic in (file.semantic_models or {}).values():
        if column := _time_column(semantic):
            for key in (semantic.depends_on and semantic.depends_on.nodes) or ():
                time_columns.setdefault(key, set()).add(column)
    for key, columns in time_columns.items():
        if key in models and len(columns) == 1:
            (models[key].time_dimension,) = columns
    return Hints(models, f"macro.{PACKAGE}.test_row_count" in (file.macros or {}))


def _note_test(hints: ModelHints, check: CheckSpec, arguments: _Arguments) -> None:
    if check.severity == "warn" or check.filtered or arguments.row_condition:
        return
    if check.kind in _NOT_NULL_TESTS and check.column:
        hints.not_null.append(check.column)
    elif check.kind in _UNIQUE_TESTS:
        key = arguments.combination_of_columns or arguments.column_list or [check.column]
        if isinstance(key, list) and all(map(text, key)):
            hints.unique_keys.append(key)
    elif check.kind == _HAS_ROWS_TEST or (check.kind == _COUNT_TEST and arguments.min_value):
        hints.has_rows = True


def _partition_by(setting: Any, asset: Asset) -> str | None:
    """BigQuery names a `field`. Spark and others list columns, and we pick the time column."""
    if isinstance(setting, dict):
        # We cannot partition by integer ranges, nor by ingestion time, which has no column.
        is_time = not (setting.get("range") or setting.get("time_ingestion_partitioning"))
        return text(setting.get("field")) if is_time else None
    parts = list(filter(text, setting if isinstance(setting, list) else [setting]))
    if len(parts) > 1 and "year" in map(str.lower, parts):  # no one column holds the whole date
        return None
    types = {name.lower(): (data_type or "").lower() for name, data_type in asset.columns.items()}
    times = [
        part
        for part in parts
        if _TRUNCATED.fullmatch(part) or types.get(part.lower(), "").startswith(("date", "timestamp"))
    ]
    chosen = times or list(filter(_TIME_NAME.search, parts)) or parts
    return _bare_column(chosen[0]) if chosen else None


def _time_column(semantic: _SemanticModel) -> str | None:
    """The column of the `is_partition` dimension, else the default time dimension, else the only one."""
    times = [dimension for dimension in semantic.dimensions or () if dimension.type.lower() == "time"]
    default = semantic.defaults and semantic.defaults.agg_time_dimension
    marked = [dimension for dimension in times if dimension.is_partition]
    chosen = marked or [dimension for dimension in times if dimension.name == default] or times
    if len(chosen) != 1:
        return None
    params = chosen[0].type_params or _TimeParams()
    # With a coarser grain, or a validity window, most days rightly have no row.
    if params.validity_params or (params.time_granularity or "").lower() in (
        "week",
        "month",
        "quarter",
        "year",
    ):
        return None
    return _bare_column(text(chosen[0].expr) or chosen[0].name)


def _bare_column(expression: str) -> str:
    truncated = _TRUNCATED.fullmatch(expression.strip())
    return next(filter(None, truncated.groups())) if truncated else expression.strip()
