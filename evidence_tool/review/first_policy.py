"""The policy that `init` writes: profiles for the marts, divided by the partition columns that it found."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from textwrap import indent
from typing import Any

from msgspec import Struct

from evidence_tool.artifacts.model import Asset, Project
from evidence_tool.review.suggestions import ModelAdvice
from evidence_tool.review.yaml_document import block_yaml

_TEMPLATE = Path(__file__).with_name("evidence.template.yml")
_MART_FOLDERS = ("marts", "mart", "gold")
_COMMENT = (
    "## `evidence_tool build` profiles these: it sees restated days, and unusual counts and null rates.\n"
)


class Profiling(Struct):
    rules: list[dict[str, Any]]  # for `policy` in evidence.yml
    read_whole: list[str]  # the models of which each build reads every row once more
    read_by_partition: list[str]  # and those of which it reads the run's partitions and the lookback


def first_policy(project: Project, models: Sequence[ModelAdvice]) -> Profiling:
    """The marts are the models in a folder of that name, or else those that no other model reads."""
    assets = [project.assets[model.id] for model in models]
    marts = [asset for asset in assets if _mart_folder(asset)]
    match: dict[str, Any] = {"path": sorted({folder for asset in marts if (folder := _mart_folder(asset))})}
    if not marts:
        read = {parent for asset in project.assets.values() for parent in asset.parents}
        marts = [asset for asset in assets if asset.id not in read]
        match = {"name": sorted(asset.name for asset in marts)}
    columns = {model.id: model.partition_column for model in models}
    by_column = defaultdict(list)
    for asset in marts:
        if (column := columns[asset.id]) and not asset.partition_column:
            by_column[column].append(asset.name)
    rules = [{"match": match, "profile": True}] if marts else []
    rules += [
        {"match": {"name": sorted(names)}, "partition_column": column}
        for column, names in sorted(by_column.items())
    ]
    in_part = {asset.id for asset in marts if asset.changes != "whole" and columns[asset.id]}
    return Profiling(
        rules,
        sorted(asset.name for asset in marts if asset.id not in in_part),
        sorted(asset.name for asset in marts if asset.id in in_part),
    )


def config_text(profiling: Profiling) -> str:
    """The commented template, with the rules in force at the head of its policy."""
    template = _TEMPLATE.read_text(encoding="utf-8")
    if not profiling.rules:
        return template
    return template.replace(
        "# policy:\n", "policy:\n" + indent(_COMMENT + block_yaml(profiling.rules), "  ") + "\n"
    )


def _mart_folder(asset: Asset) -> str | None:
    folders = reversed(PurePosixPath(asset.path).parents)
    return next((str(folder) for folder in folders if folder.name.lower() in _MART_FOLDERS), None)
