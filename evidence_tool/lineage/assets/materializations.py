"""What dbt does to a model's rows beyond its query: merges, snapshots, batches and hooks."""

import re
from dataclasses import replace
from typing import Any

import msgspec

from evidence_tool.artifacts.code import AssetCode
from evidence_tool.artifacts.model import PACKAGE
from evidence_tool.lineage.tracing.relations import Column, Origin, Relation, combined

_WORD = re.compile(r"\b(?!\d)\w+\b(?!\s*[(.])")
_JINJA_TAG = re.compile(r"\{%-?\s*(if|elif|endif)\b(.*?)%\}", re.DOTALL)
_REFERENCE = re.compile(r"\b(ref|source)\([^()]*\)")
_WRITES = re.compile(r"\b(update|delete\s+from|insert\s+into|merge\s+into)\s+\{\{-?\s*this\b", re.IGNORECASE)
_NOT_COLUMNS = {
    *("if", "else", "elif", "endif", "not", "and", "or", "where", "select", "from", "this", "as", "in"),
    *("is", "null", "on", "join", "left", "interval", "between", "case", "when", "then", "end"),
}
_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")


def is_rewritten_by_hook(asset: AssetCode) -> bool:
    hooks = asset.settings.post_hook or []
    texts = (hook.get("sql") if isinstance(hook, dict) else hook for hook in _as_list(hooks))
    return any(_WRITES.search(str(text)) for text in texts)


def names_in_incremental_branches(asset: AssetCode, macros: dict[str, str]) -> list[str]:
    """The compiled SQL shows one branch of `{% if is_incremental() %}`, but rows come from both.

    `macros` holds the code of those that the asset calls. Ours take their columns as arguments.
    """
    if asset.settings.materialized in ("table", "view", "ephemeral"):
        return []
    uncalled = {key: code for key, code in macros.items() if not key.startswith(f"macro.{PACKAGE}.")}
    texts = [
        text for code in (asset.code, *uncalled.values()) for text in jinja_branches(code, "is_incremental")
    ]
    for text in texts:  # it grows by the macros that each text calls
        texts += [
            uncalled.pop(key) for key in list(uncalled) if key.rpartition(".")[2].split("__")[-1] in text
        ]
    return list(dict.fromkeys(word for text in texts for word in _words(_REFERENCE.sub("", text))))


def jinja_branches(code: str, condition: str) -> list[str]:
    """The text of each `{% if %}` whose test holds the word `condition`, from that test to `endif`."""
    branches: list[str] = []
    starts: list[int | None] = []
    for tag in _JINJA_TAG.finditer(code) if condition in code else ():
        start = tag.start(2) if condition in tag[2] else None
        if tag[1] == "if":
            starts.append(start)
        elif tag[1] == "elif" and starts:
            starts[-1] = starts[-1] or start
        elif starts and (start := starts.pop()):
            branches.append(code[start : tag.start()])
    return branches


def batch_column(asset: AssetCode, parent: AssetCode) -> str | None:
    """The parent's column on which dbt filters it for each batch."""
    event_time = parent.settings.event_time
    is_batched = asset.settings.incremental_strategy == "microbatch"
    return event_time.strip('"`').lower() if is_batched and isinstance(event_time, str) else None


def as_stored(asset: AssetCode, query: Relation) -> Relation:
    """The table that dbt keeps, given the relation of the model's query."""
    config = asset.settings
    if config.materialized == "snapshot":
        settings = [config.unique_key, config.updated_at, config.check_cols]
        deciding = [query.whole_row()] if config.check_cols == "all" else []
        deciding += _origins(query, settings)
        version = combined(deciding, "version")
        names = [*_SNAPSHOT_COLUMNS, *["dbt_is_deleted"] * (config.hard_deletes == "new_record")]
        renamed = config.snapshot_meta_column_names or {}
        added = [Column((renamed.get(name) or name).lower(), version) for name in names]
        query = replace(query, columns=query.columns + added)
        return query.filtered_by(deciding, _text([config.strategy, config.hard_deletes]))
    if config.materialized == "incremental":
        strategy, partition = config.incremental_strategy, config.partition_by
        partition = partition.get("field") if isinstance(partition, dict) else partition
        settings = [config.unique_key, config.incremental_predicates]
        settings += [partition, config.event_time] if strategy in ("insert_overwrite", "microbatch") else []
        merged = [strategy, config.merge_update_columns, config.merge_exclude_columns]
        return query.filtered_by(_origins(query, settings), _text([*merged, config.incremental_predicates]))
    return query


def _origins(query: Relation, settings: list[Any]) -> list[Origin]:
    """The origins of the columns that these settings name, alone or in an expression."""
    texts = [item for setting in settings for item in _as_list(setting) if isinstance(item, str)]
    names = [
        name for text in texts for name in ([_plain(text)] if query.listed(_plain(text)) else _words(text))
    ]
    return [origin for name in names if (origin := query.find(name))]


def _plain(name: str) -> str:
    return name.strip().strip('"`').lower()


def _as_list(setting: Any) -> list[Any]:
    return setting if isinstance(setting, list) else [setting]


def _words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text.lower()) if word not in _NOT_COLUMNS]


def _text(settings: list[Any]) -> bytes:
    return msgspec.json.encode(settings)
