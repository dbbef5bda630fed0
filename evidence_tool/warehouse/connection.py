"""How the warehouse is reached: the user's dbt, with their project's profile and their options."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import PIPE
from typing import Protocol

from msgspec import Struct

from evidence_tool.warehouse.failures import Failure

# What the user's environment may say about their own runs, and must not say about ours.
_NOT_INHERITED = (
    *("DEFER", "DEFER_STATE", "DEFER_TO_STATE", "FAVOR_STATE", "STATE", "ARTIFACT_STATE_PATH"),
    *("EMPTY", "SAMPLE", "FULL_REFRESH", "EVENT_TIME_START", "EVENT_TIME_END", "FAIL_FAST", "STORE_FAILURES"),
    *("RESOURCE_TYPES", "EXCLUDE_RESOURCE_TYPES", "SELECTOR", "WARN_ERROR", "WARN_ERROR_OPTIONS"),
    *("DEBUG", "QUIET", "LOG_FORMAT", "LOG_LEVEL", "TARGET_PATH", "LOG_PATH", "PACKAGES_INSTALL_PATH"),
)
_BLANKED = {prefix + name: "" for name in _NOT_INHERITED for prefix in ("DBT_", "DBT_ENGINE_")}


class Program(Protocol):
    """A dbt that can be started, such as `runs.process.Dbt`."""

    interrupted: bool

    def run(self, arguments: list[str], stdout: int, variables: Mapping[str, str]) -> tuple[int, bytes]: ...


class Connection(Struct, frozen=True):
    program: Program
    project_dir: Path
    target_dir: Path  # the user's, which is only read
    options: Sequence[str] = ()  # of --target, --profile, --profiles-dir, --vars and --threads

    def start(
        self, command: Sequence[str], project_dir: Path, scratch: Path, threads: int | None = None
    ) -> str:
        """Runs dbt with all that it writes going to `scratch`, and gives what it printed about errors."""
        arguments = [
            *command,
            *self.options,
            *(("--threads", str(threads)) if threads else ()),
            *("--project-dir", str(project_dir), "--target-path", str(scratch / "target")),
            *("--log-path", str(scratch / "logs"), "--log-level-file", "none", "--log-level", "error"),
            *("--write-json", "--no-use-colors", "--no-partial-parse"),
        ]
        return self.program.run(arguments, PIPE, _BLANKED)[1].decode(errors="replace").strip()

    def stopped(self, output: str) -> Failure:
        """Why dbt left no answer."""
        return Failure("interrupted" if self.program.interrupted else "dbt_failed", output)
