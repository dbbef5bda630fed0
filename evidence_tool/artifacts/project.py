"""Where a dbt project and its artifacts are, by dbt's own conventions."""

import os
from pathlib import Path
from typing import Any

from evidence_tool.common import limits
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.files import read_bytes

PROJECT_FILE = "dbt_project.yml"


def dbt_env(name: str) -> str | None:
    """A dbt setting from the environment. Since 1.11 each has a `DBT_ENGINE_` name too, which wins."""
    return os.environ.get(f"DBT_ENGINE_{name}") or os.environ.get(f"DBT_{name}") or None


def find_project_dir(given: Path | str | None = None) -> Path:
    """The given folder, else $DBT_PROJECT_DIR, else the nearest project above, else here."""
    if chosen := given or dbt_env("PROJECT_DIR"):
        if not Path(chosen).is_dir():
            raise EvidenceError(f"The project folder {chosen} does not exist. Check --project-dir.")
        return Path(chosen)
    here = Path.cwd()
    nearest = next((folder for folder in (here, *here.parents) if (folder / PROJECT_FILE).is_file()), here)
    return Path(os.path.relpath(nearest))


def read_project_file(project_dir: Path) -> dict[str, Any]:
    """dbt_project.yml as dbt reads it, with no Jinja rendered. Empty where there is none."""
    import yaml

    path = project_dir / PROJECT_FILE
    if not path.is_file():
        return {}
    try:
        # Not our stricter reader: this file is dbt's, and dbt lets a key repeat.
        settings = yaml.safe_load(read_bytes(path, limits.CONFIG_BYTES))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise EvidenceError(f"{path} is not valid YAML. Run `dbt parse` to see where.") from error
    return settings if isinstance(settings, dict) else {}


def default_target(project_dir: Path) -> str | None:
    """The target that dbt uses when none is named, where profiles.yml shows it without Jinja."""
    import yaml

    given = dbt_env("PROFILES_DIR")
    folders = [Path(given)] if given else [project_dir, Path("~/.dbt").expanduser()]
    path = next((folder / "profiles.yml" for folder in folders if (folder / "profiles.yml").is_file()), None)
    if path is None:
        return None
    try:
        profiles = yaml.safe_load(read_bytes(path, limits.CONFIG_BYTES))
        target = profiles[read_project_file(project_dir)["profile"]].get("target", "default")
    except (EvidenceError, yaml.YAMLError, ValueError, KeyError, TypeError, AttributeError):
        return None  # the artifacts may be of a project that is not set up on this host
    return target if isinstance(target, str) and "{{" not in target else None


def find_target_dir(project_dir: Path) -> Path:
    """$DBT_TARGET_PATH, else the project's `target-path`, else `target`, under the project."""
    name = dbt_env("TARGET_PATH") or str(read_project_file(project_dir).get("target-path") or "target")
    if "{{" in name:
        raise EvidenceError(
            f"{project_dir / PROJECT_FILE} computes target-path with Jinja, which only dbt can render. "
            "Pass --target-dir, or set DBT_TARGET_PATH."
        )
    return project_dir / name
