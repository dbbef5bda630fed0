"""`init`: an evidence.yml that profiles the marts, and the checks that each model lacks."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from msgspec import Struct

from evidence_tool.artifacts.hints import read_hints
from evidence_tool.artifacts.manifest import MANIFEST, read_manifest
from evidence_tool.artifacts.model import PACKAGE, UNIT, Asset, CheckSpec
from evidence_tool.artifacts.project import PROJECT_FILE, find_project_dir, find_target_dir, read_project_file
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.files import write_text
from evidence_tool.config.load import CONFIG_FILE, find_config, load_config
from evidence_tool.review.first_policy import Profiling, config_text, first_policy
from evidence_tool.review.properties import Addition, Properties
from evidence_tool.review.suggestions import ModelAdvice, advise
from evidence_tool.verdict.policy import policy_for


class PackageAdvice(Struct):
    """An installed package. `dbt deps` would undo an edit of its files, so policy is offered instead."""

    name: str
    unchecked: list[str]  # its models that no test reads
    rule: dict[str, Any]  # for `policy` in evidence.yml


class Advice(Struct):
    config: str
    config_written: bool
    package_installed: bool
    models: list[ModelAdvice]
    additions: list[Addition] = []
    packages: list[PackageAdvice] = []
    profiling: Profiling | None = None  # None where evidence.yml already profiles something


def init(
    project_dir: Path | str | None = None, target_dir: Path | str | None = None, *, write: bool = False
) -> Advice:
    """Write evidence.yml unless there is one, and suggest checks for the project's own models.

    With `write`, they are added to the project's YAML files.
    """
    folder = find_project_dir(project_dir)
    target = _parsed_target(folder, target_dir)
    project = read_manifest(target).project
    hints = read_hints(target, project)
    packages_dir = folder / str(read_project_file(folder).get("packages-install-path") or "dbt_packages")
    is_installed = hints.has_package or project.name == PACKAGE or (packages_dir / PACKAGE).exists()
    if write and not is_installed:
        raise EvidenceError(
            f"The {PACKAGE} package is not installed, so dbt could not run the checks. "
            "Add it to packages.yml, run `dbt deps`, and then this again."
        )
    config = find_config(folder)
    policy = load_config(config).policy if config else ()
    checks: dict[str, list[CheckSpec]] = defaultdict(list)
    for check in project.checks.values():
        for owner in check.owners:
            checks[owner].append(check)
    by_package: dict[str, list[Asset]] = defaultdict(list)
    for asset in sorted(project.assets.values(), key=lambda asset: (asset.described_in or "", asset.name)):
        if asset.kind == "model" and asset.has_build:
            by_package[asset.id.split(".")[1]].append(asset)
    models = [
        advise(asset, checks[asset.id], hints.models[asset.id], policy_for(asset, policy).partitioned)
        for asset in by_package.pop(project.name, [])
    ]
    additions = Properties(folder, project).additions(models, write)
    profiling = (
        None if any(rule.profile or rule.promote_to for rule in policy) else first_policy(project, models)
    )
    if profiling and config is None:
        write_text(folder / CONFIG_FILE, config_text(profiling))
    packages = [
        PackageAdvice(name, unchecked, _rule_for(name))
        for name, assets in sorted(by_package.items())
        if (
            unchecked := [
                asset.name for asset in assets if all(check.kind == UNIT for check in checks[asset.id])
            ]
        )
    ]
    return Advice(
        str(folder / CONFIG_FILE), config is None, is_installed, models, additions, packages, profiling
    )


def _parsed_target(folder: Path, target_dir: Path | str | None) -> Path:
    if not (folder / PROJECT_FILE).is_file():
        raise EvidenceError(
            f"{folder / PROJECT_FILE} does not exist. Run this in a dbt project, or pass --project-dir."
        )
    target = Path(target_dir) if target_dir else find_target_dir(folder)
    if not (target / MANIFEST).exists():
        raise EvidenceError(f"{target / MANIFEST} does not exist. Run `dbt parse`, then this again.")
    return target


def _rule_for(package: str) -> dict[str, Any]:
    return {"match": {"name": f"model.{package}.*"}, "effects": {"no_checks_defined": "block"}}
