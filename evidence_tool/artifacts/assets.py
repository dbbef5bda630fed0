"""A manifest's models, seeds, snapshots and sources."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from evidence_tool.artifacts.changes import changes_of, macros_digest
from evidence_tool.artifacts.model import Asset
from evidence_tool.artifacts.nodes import Config, Macro, Meta, Node
from evidence_tool.common import limits
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.partitions import GRAINS

ASSET_KINDS = ("model", "seed", "snapshot", "source")

_NO_CONFIG, _NO_META = Config(), Meta()
_GRAINS = {str(grain): grain for grain in GRAINS}
_URL_SECRETS = re.compile(r"(?<=://)[^/]*:.*@|\?.*", re.DOTALL)


def read_asset(
    asset_id: str, kind: str, node: Node, group_owners: dict[str, str | None], macros: Mapping[str, Macro]
) -> Asset:
    config = node.config or _NO_CONFIG
    meta = _merged_meta(node, config)
    path = (node.original_file_path or "").replace("\\", "/")
    asset = Asset(
        id=asset_id,
        kind=kind,
        name=_short_name(asset_id, node),
        path=path,
        tags=node.tags or (),
        parents=node.parents,
        checksum=text(getattr(node.checksum, "checksum", None)),
        description=node.description or "",
        columns={name: column.data_type for name, column in (node.columns or {}).items()},
        described_in=node.patch_path and node.patch_path.rpartition("://")[2],
        dagster_key=_dagster_key(node, config, meta),
        changes=changes_of(kind, node, config, meta, macros),
        foreign=kind == "model" and node.original_file_path == "",
    )
    if meta != _NO_META:
        _apply_meta(asset, meta)
    _apply_config(asset, config)
    if config.materialized != "ephemeral":
        # Not dbt's `relation_name`: for an external source that is SQL, which may hold a secret.
        table = node.alias or node.identifier or node.name
        asset.relation = ".".join(filter(None, (node.database, node.schema, table))) or None
        asset.database = text(node.database)
    if kind == "seed":
        asset.sample_path, asset.partitioned = path, False
    elif node.external or config.location:
        asset.sample_path = _location(node, config)
    if rule := node.freshness:
        ages = rule.warn_after, rule.error_after
        asset.has_freshness_rule = any(age and age.count is not None for age in ages)
    if asset.changes in ("partitions", "unknown"):
        asset.macros_digest = macros_digest(node, macros)
    asset.owner = asset.owner or group_owners.get(node.group or "")
    return asset


def _apply_meta(asset: Asset, meta: Meta) -> None:
    asset.partitioned = str(meta.partitioned).lower() not in ("false", "no")
    asset.partition_column = text(meta.partition_column)
    asset.namespace, asset.owner = text(meta.namespace), owner_name(meta.owner)
    asset.iceberg_table = text(meta.iceberg_table)
    asset.pinned_snapshot = str(meta.snapshot_id) if type(meta.snapshot_id) in (int, str) else None
    asset.reads_back = _reads_back(asset.id, meta.reads_back)


def _apply_config(asset: Asset, config: Config) -> None:
    asset.has_build = asset.kind != "source" and config.materialized != "ephemeral"
    asset.has_post_hook = len(config.post_hook) > len("null")
    if config.event_time:
        asset.partition_column = asset.partition_column or text(config.event_time)
    if config.incremental_strategy == "microbatch" and config.materialized == "incremental":
        asset.batch_grain = _GRAINS.get((config.batch_size or "").lower())
    if config.unique_key:
        asset.unique_key = names(config.unique_key)
    if config.partition_by:
        asset.partition_by = _partition_by(config.partition_by)
    if isinstance(config.full_refresh, bool):
        asset.full_refresh = config.full_refresh


def unlisted_asset(asset_id: str) -> Asset:
    """An asset that has a result, though the manifest beside it does not list it."""
    return Asset(asset_id, asset_id.partition(".")[0], asset_id.split(".", 2)[-1], in_manifest=False)


def text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def owner_name(owner: Any) -> str | None:
    if isinstance(owner, dict):
        return text(owner.get("name")) or text(owner.get("email"))
    return (owner and ", ".join(names(owner))) or None


def _reads_back(asset_id: str, given: Any) -> int | Literal["all"]:
    if given is None:
        return 0
    spelled = str(given).strip().lower()
    if spelled == "all":
        return "all"
    if not (spelled.isascii() and spelled.isdecimal()):
        raise EvidenceError(
            f"{asset_id} has a `meta.reads_back` that is neither a number nor `all`. Correct it."
        )
    return "all" if len(spelled) > 9 or int(spelled) > limits.READS_BACK else int(spelled)


def _short_name(asset_id: str, node: Node) -> str:
    name = node.name or asset_id
    if node.source_name:
        return f"{node.source_name}.{name}"
    return name if node.version is None else f"{name}.v{node.version}"


def _merged_meta(node: Node, config: Config) -> Meta:
    """dbt has moved `meta` under `config`, and a source's tables inherit the source's."""
    if config.meta == node.meta and node.source_meta is None:  # nearly always
        return node.meta or _NO_META
    metas = [meta for meta in (config.meta, node.meta, node.source_meta) if meta and meta != _NO_META]
    if not metas or metas.count(metas[0]) == len(metas):
        return metas[0] if metas else _NO_META
    values = ((getattr(meta, field) for meta in metas) for field in Meta.__struct_fields__)
    return Meta(*(next((value for value in choices if value is not None), None) for choices in values))


def _dagster_key(node: Node, config: Config, meta: Meta) -> tuple[str, ...]:
    """The asset key that dagster-dbt gives the node by default."""
    if isinstance(meta.dagster, dict) and (chosen := names(meta.dagster.get("asset_key"))):
        return chosen
    if node.version and not node.source_name:
        return names(node.alias)
    prefix = node.source_name or config.schema
    return names([prefix, node.name] if prefix else node.name)


def _location(node: Node, config: Config) -> str | None:
    external = config.location if config.materialized == "external" else None
    location = text(external) or text(node.external and node.external.location)
    return location and _URL_SECRETS.sub("", location)


def names(value: Any) -> tuple[str, ...]:
    if isinstance(value, list):
        return tuple(filter(text, value))
    return (value,) if text(value) else ()


def _partition_by(value: Any) -> str | None:
    """BigQuery names a `field`; Spark and others list columns."""
    return next(iter(names(value.get("field") if isinstance(value, dict) else value)), None)
