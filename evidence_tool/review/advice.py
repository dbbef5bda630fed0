"""`init`: a commented evidence.yml, and the checks that each model lacks."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from msgspec import Struct

from evidence_tool.artifacts.manifest import MANIFEST, read_manifest
from evidence_tool.artifacts.model import FIVE_CHECKS, PACKAGE, Asset, CheckSpec
from evidence_tool.artifacts.project import PROJECT_FILE, find_project_dir, find_target_dir, read_project_file
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.files import write_text
from evidence_tool.config.load import CONFIG_FILE, find_config

_TEMPLATE = Path(__file__).with_name("evidence.template.yml")
_COLUMN = re.compile(r'[^\W\d]\w*|"[^"{}]+"|`[^`{}]+`')


class ModelAdvice(Struct):
    id: str
    name: str
    described_in: str | None
    has: list[str]  # of the five checks
    other_tests: int
    suggested: dict[str, dict[str, Any]]  # the arguments of each lacking check that can be inferred


class Advice(Struct):
    config: str
    config_written: bool
    package_installed: bool
    models: list[ModelAdvice]


def init(project_dir: Path | str | None = None, target_dir: Path | str | None = None) -> Advice:
    """Write evidence.yml unless there is one, and advise on the project's own models. Edits no other file."""
    folder = find_project_dir(project_dir)
    if not (folder / PROJECT_FILE).is_file():
        raise EvidenceError(
            f"{folder / PROJECT_FILE} does not exist. Run this in a dbt project, or pass --project-dir."
        )
    target = Path(target_dir) if target_dir else find_target_dir(folder)
    if not (target / MANIFEST).exists():
        raise EvidenceError(f"{target / MANIFEST} does not exist. Run `dbt parse`, then this again.")
    project = read_manifest(target).project
    checks: dict[str, list[CheckSpec]] = defaultdict(list)
    for check in project.checks.values():
        for owner in check.owners:
            checks[owner].append(check)
    own = [
        one
        for one in project.assets.values()
        if one.id.startswith(f"model.{project.name}.") and one.has_build
    ]
    models = [
        _advise(asset, checks[asset.id])
        for asset in sorted(own, key=lambda one: (one.described_in or "", one.name))
    ]
    if is_new := find_config(folder) is None:
        write_text(folder / CONFIG_FILE, _TEMPLATE.read_text(encoding="utf-8"))
    packages = folder / str(read_project_file(folder).get("packages-install-path") or "dbt_packages")
    return Advice(
        str(folder / CONFIG_FILE), is_new, project.name == PACKAGE or (packages / PACKAGE).exists(), models
    )


def _advise(asset: Asset, checks: list[CheckSpec]) -> ModelAdvice:
    column = (asset.partition_column or asset.partition_by) if asset.partitioned else None
    column = column if column and _COLUMN.fullmatch(column) else None
    scope = {"partition_column": column} if column else {}
    inferred: dict[str, dict[str, Any]] = {"row_count": {"min_rows": 1, **scope}}
    if key := _row_key(asset, checks, column):
        inferred["duplicate_idempotency"] = {"key": key if len(key) > 1 else key[0], **scope}
    if required := _tested(checks, "not_null") or key:
        inferred["required_field_null_rate"] = {"columns": required, **scope}
    if column:
        inferred["partition_completeness"] = scope
    has = [kind for kind in FIVE_CHECKS if any(check.kind == kind for check in checks)]
    suggested = {kind: arguments for kind, arguments in inferred.items() if kind not in has}
    others = sum(check.kind not in FIVE_CHECKS for check in checks)
    return ModelAdvice(asset.id, asset.name, asset.described_in, has, others, suggested)


def _tested(checks: list[CheckSpec], kind: str) -> list[str]:
    """The columns that such a test holds to in every row: one that only warns, or is filtered, does not."""
    firm = (
        check for check in checks if check.kind == kind and check.severity != "warn" and not check.filtered
    )
    return list(
        dict.fromkeys(check.column for check in firm if check.column and _COLUMN.fullmatch(check.column))
    )


def _row_key(asset: Asset, checks: list[CheckSpec], partition_column: str | None) -> list[str]:
    """`unique_key` is no row's key where it is the partition column: it then says which rows to replace."""
    key = [name.strip() for names in asset.unique_key for name in names.split(",")]
    if key and key != [partition_column] and all(map(_COLUMN.fullmatch, key)):
        return key
    return _tested(checks, "unique")[:1]
