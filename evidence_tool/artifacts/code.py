"""The code of a dbt project's assets from manifest.json, and their columns from catalog.json."""

import hashlib
from pathlib import Path
from typing import Any

from msgspec import Struct, field, json

from evidence_tool.artifacts.decode import decode_file
from evidence_tool.artifacts.nodes import Checksum, DependsOn

_ASSET_KINDS = ("model", "seed", "snapshot", "source", "function")


class BuildConfig(Struct, gc=False):
    """The settings by which dbt changes rows after the query has run."""

    enabled: Any = True
    materialized: str | None = None
    incremental_strategy: Any = None
    unique_key: Any = None
    partition_by: Any = None
    event_time: Any = None
    incremental_predicates: Any = None
    merge_update_columns: Any = None
    merge_exclude_columns: Any = None
    strategy: Any = None
    updated_at: Any = None
    check_cols: Any = None
    snapshot_meta_column_names: dict[str, str | None] | None = None
    hard_deletes: Any = None
    column_types: Any = None
    post_hook: Any = field(default=None, name="post-hook")


class DeclaredColumn(Struct, gc=False):
    description: str | None = None


class AssetCode(Struct, gc=False):
    name: str = ""
    version: Any = None
    source_name: str | None = None
    database: str | None = None
    schema: str | None = None
    unrendered_database: str | None = None
    unrendered_schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    description: str | None = None
    language: str | None = None
    raw_code: str | None = None
    compiled_code: str | None = None
    raw_sql: str | None = None  # before dbt 1.3
    compiled_sql: str | None = None
    checksum: Checksum | None = None
    config: BuildConfig | None = None
    depends_on: DependsOn | None = None
    columns: dict[str, DeclaredColumn] | None = None

    @property
    def relation(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.database, self.schema, self.alias or self.identifier or self.name)))

    @property
    def shown_name(self) -> str:
        name = f"{self.source_name}.{self.name}" if self.source_name else self.name
        return name if self.version is None else f"{name}.v{self.version}"

    @property
    def parents(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.depends_on and self.depends_on.nodes) or ()))

    @property
    def settings(self) -> BuildConfig:
        return self.config or BuildConfig()

    @property
    def code(self) -> str:
        return self.raw_code or self.raw_sql or ""

    @property
    def sql(self) -> str | None:
        return self.compiled_code or self.compiled_sql

    @property
    def sql_digest(self) -> str | None:
        """SHA-256 of the compiled SQL. It changes with the vars of a run, such as the partition."""
        return hashlib.sha256(self.sql.encode()).hexdigest() if self.sql else None


class Owner(Struct, gc=False):
    name: str | None = None


class ExposureCode(Struct, gc=False):
    name: str = ""
    label: str | None = None
    type: str | None = None
    description: str | None = None
    owner: Owner | None = None
    depends_on: DependsOn | None = None

    @property
    def parents(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.depends_on and self.depends_on.nodes) or ()))


class MacroCode(Struct, gc=False):
    macro_sql: str | None = None
    depends_on: DependsOn | None = None


class _Named(Struct, gc=False):
    name: str = ""


class _Metadata(Struct):
    adapter_type: str | None = None
    invocation_id: str | None = None


class _Manifest(Struct):
    metadata: _Metadata | None = None
    nodes: dict[str, AssetCode] | None = None
    sources: dict[str, AssetCode] | None = None
    functions: dict[str, AssetCode] | None = None
    exposures: dict[str, ExposureCode] | None = None
    macros: dict[str, MacroCode] | None = None
    metrics: dict[str, _Named] | list[_Named] | None = None


class _CatalogColumn(Struct, gc=False):
    index: int | float | None = None


class _CatalogTable(Struct, gc=False):
    columns: dict[str, _CatalogColumn] | None = None


class _Catalog(Struct):
    nodes: dict[str, _CatalogTable] | None = None
    sources: dict[str, _CatalogTable] | None = None


class ProjectCode(Struct):
    adapter: str | None
    invocation_id: str | None
    assets: dict[str, AssetCode]  # by unique_id, as the rest are
    exposures: dict[str, ExposureCode]
    macros: dict[str, MacroCode]
    metric_names: dict[str, str]
    catalog: dict[str, list[str]]  # an asset's columns in the warehouse, in order and in lower case

    def macro_code(self, asset: AssetCode) -> dict[str, str]:
        """The macros that an asset calls, also through others. dbt's own change only with dbt."""
        found: dict[str, str] = {}
        pending = list((asset.depends_on and asset.depends_on.macros) or ())
        while pending:
            key = pending.pop()
            if key not in found and not key.startswith("macro.dbt.") and (macro := self.macros.get(key)):
                found[key] = macro.macro_sql or ""
                pending += (macro.depends_on and macro.depends_on.macros) or ()
        return found

    def code_digest(self, asset: AssetCode) -> str:
        """SHA-256 of the asset's code, macros and build settings. dbt's checksum covers only its file."""
        parts = [asset.code, self.macro_code(asset), asset.settings]
        return hashlib.sha256(json.encode(parts, order="sorted")).hexdigest()


def manifest_in(target_dir: Path) -> Path:
    return target_dir if target_dir.is_file() else target_dir / "manifest.json"


def read_project_code(target_dir: Path) -> ProjectCode:
    path = manifest_in(target_dir)
    manifest, _ = decode_file(path, _Manifest)
    nodes = (manifest.nodes or {}) | (manifest.sources or {}) | (manifest.functions or {})
    metadata = manifest.metadata or _Metadata()
    metrics = manifest.metrics if isinstance(manifest.metrics, dict) else {}
    return ProjectCode(
        adapter=metadata.adapter_type,
        invocation_id=metadata.invocation_id,
        assets={
            key: node
            for key, node in sorted(nodes.items())
            if key.partition(".")[0] in _ASSET_KINDS and node.settings.enabled is not False
        },
        exposures=dict(sorted((manifest.exposures or {}).items())),
        macros=manifest.macros or {},
        metric_names={key: metric.name for key, metric in metrics.items()},
        catalog=_read_catalog(path.with_name("catalog.json")),
    )


def _read_catalog(path: Path) -> dict[str, list[str]]:
    if not path.exists():
        return {}
    catalog, _ = decode_file(path, _Catalog)
    tables = (catalog.nodes or {}) | (catalog.sources or {})
    return {key: _in_order(table.columns) for key, table in tables.items() if table.columns}


def _in_order(columns: dict[str, _CatalogColumn]) -> list[str]:
    names = [name.lower() for name in sorted(columns, key=lambda name: columns[name].index or 0)]
    known = set(names)
    # BigQuery lists each field of a struct too, as `address.city`.
    return [name for name in dict.fromkeys(names) if "." not in name or name.partition(".")[0] not in known]
