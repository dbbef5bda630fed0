"""The user's dbt arguments, and the dbt commands that `build` makes of them."""

import json
from collections.abc import Sequence
from datetime import UTC
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from evidence_tool.artifacts.project import dbt_env, find_target_dir, read_project_file
from evidence_tool.artifacts.variables import PARTITION_VAR, parse_vars, partition_var
from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import parse_time

_ALIASES = {
    "-f": "--full-refresh",
    "-s": "--select",
    "-m": "--select",
    "--models": "--select",
    "--model": "--select",
}
_WINDOW = ("--event-time-start", "--event-time-end")
_ONLY_FOR_BUILD = (
    *_WINDOW,
    *("--empty", "--no-empty", "--full-refresh", "--sample", "--show"),
    *(
        "--export-saved-queries",
        "--no-export-saved-queries",
        "--include-saved-query",
        "--no-include-saved-query",
    ),
)
# `dbt ls` does not take these, or would print its list in another form.
_NOT_FOR_LS = (
    *_ONLY_FOR_BUILD,
    *(
        "--store-failures",
        "--threads",
        "--log-format",
        "--log-level",
        "--debug",
        "-d",
        "--quiet",
        "-q",
        "--no-quiet",
    ),
)


class DbtArguments:
    """Options grouped with their values: `dbt build` has no positional arguments."""

    def __init__(self, words: Sequence[str], project_dir: Path, partition: str | None) -> None:
        self._options = _grouped(words)
        self.project_dir = project_dir
        self._project = read_project_file(project_dir)
        self._vars = parse_vars(self._value("--vars"))
        self.keys = [key for key in partitions.expand(partition) if key != partitions.UNPARTITIONED]
        self._refuse_conflicts()

    def _value(self, name: str) -> str | None:
        """As in dbt, the last one given wins, and then the environment."""
        given = [values[0] for option, *values in self._options if option == name and values]
        return given[-1] if given else None if name == "--vars" else dbt_env(_variable(name))

    def _flag(self, name: str) -> bool:
        given = [option == name for option, *_ in self._options if option in (name, f"--no-{name[2:]}")]
        return (
            given[-1]
            if given
            else (dbt_env(_variable(name)) or "").lower() in ("1", "true", "t", "yes", "y", "on")
        )

    def _refuse_conflicts(self) -> None:
        if any(option == "--no-write-json" for option, *_ in self._options):
            raise EvidenceError("With --no-write-json dbt leaves no results to judge. Leave it out.")
        if not self.keys:
            return
        if self._flag("--full-refresh"):
            raise EvidenceError(
                "--partition with --full-refresh would cut a microbatch table down to that "
                "partition. Leave one out."
            )
        if any(self._value(name) for name in _WINDOW):
            raise EvidenceError(
                "--partition sets dbt's --event-time-start and --event-time-end. Leave those out."
            )
        if partition_var(self._vars) not in ([], self.keys):
            raise EvidenceError(f"--partition contradicts `{PARTITION_VAR}` in dbt's --vars. Give it once.")

    @property
    def expected_keys(self) -> list[str]:
        """The partitions that dbt will work on, as far as can be told beforehand."""
        return self.keys or partition_var(self._all_vars())

    @property
    def window_keys(self) -> list[str]:
        """The partitions that the checks take from dbt's event-time flags, where there is no var."""
        given = [self._value(name) for name in _WINDOW]
        if not all(given):
            return []
        start, end = (parse_time(text or "").replace(tzinfo=None) for text in given)
        return partitions.keys_between(start, end, "hour" if start.hour or end.hour else "day")

    @property
    def empty_or_sampled(self) -> bool:
        return self._flag("--empty") or self._value("--sample") is not None

    @property
    def target_dir(self) -> Path:
        given = self._value("--target-path")
        return self.project_dir / given if given else find_target_dir(self.project_dir)

    @property
    def log_dir(self) -> Path:
        given = self._value("--log-path")
        return Path(given) if given else self.project_dir / str(self._project.get("log-path") or "logs")

    def listing(self) -> list[str]:
        form = ["--quiet", "--log-format", "text", "--output", "json", "--output-keys", "unique_id"]
        return ["ls", *self._passed_on(without=_NOT_FOR_LS), *form]

    def steps(self, microbatch: bool) -> list[list[str]]:
        """One failed test makes dbt skip descendants for a whole range, so a range is tested afterwards."""
        build = ["build", *self._passed_on(), *(self._window() if microbatch else ())]
        if len(self.keys) < 2 or self.empty_or_sampled:
            return [build]
        test = ["test", *self._passed_on(without=_ONLY_FOR_BUILD), "--exclude-resource-type", "unit_test"]
        return [[*build, "--exclude-resource-type", "test"], test]

    def _passed_on(self, without: Sequence[str] = ()) -> list[str]:
        replaced = ("--project-dir", "--vars") if self.keys else ("--project-dir",)
        words = [
            word for option in self._options if option[0] not in (*without, *replaced) for word in option
        ]
        if self.keys:
            import yaml

            # YAML, as dbt reads it: the user's dates stay dates.
            merged = self._vars | {PARTITION_VAR: partitions.span(self.keys)}
            words += [
                "--vars",
                yaml.safe_dump(merged, default_flow_style=True, allow_unicode=True, width=1 << 30).strip(),
            ]
        return [*words, "--project-dir", str(self.project_dir), *self._profiles()]

    def _profiles(self) -> list[str]:
        """The project's own profiles.yml, only where dbt would otherwise find none."""
        places = (Path(), Path("~/.dbt").expanduser(), self.project_dir)
        nearest = next((folder for folder in places if (folder / "profiles.yml").is_file()), Path())
        return (
            [] if self._value("--profiles-dir") or nearest in places[:2] else ["--profiles-dir", str(nearest)]
        )

    def _all_vars(self) -> dict[str, Any]:
        """dbt_project.yml's vars, less those that only dbt can render, under the command line's."""
        written = self._project.get("vars")
        written = written if isinstance(written, dict) else {}
        scoped = written.get(self._project.get("name"))
        written = written | (scoped if isinstance(scoped, dict) else {})
        return {name: value for name, value in written.items() if "{{" not in str(value)} | self._vars

    def _window(self) -> list[str]:
        first, last = map(partitions.period_of, (self.keys[0], self.keys[-1])) if self.keys else (None, None)
        if first is None or last is None:
            return []
        name = str(self._all_vars().get("partition_timezone") or "")
        try:
            zone = ZoneInfo(name) if name else UTC
        except (KeyError, ValueError, OSError) as error:
            raise EvidenceError(
                f"The var partition_timezone is {json.dumps(name)}. Name a zone such as Europe/Paris."
            ) from error
        start, end = (
            f"{one.replace(tzinfo=zone).astimezone(UTC):%Y-%m-%dT%H:%M:%S}" for one in (first.start, last.end)
        )
        return [_WINDOW[0], start, _WINDOW[1], end]


def project_dir_in(words: Sequence[str]) -> str | None:
    """The --project-dir among dbt's arguments, which is then the tool's too."""
    return next(
        (option[1] for option in reversed(_grouped(words)) if option[0] == "--project-dir" and option[1:]),
        None,
    )


def _variable(option: str) -> str:
    return option[2:].replace("-", "_").upper()


def _grouped(words: Sequence[str]) -> list[list[str]]:
    options: list[list[str]] = []
    for word in words:
        if word.startswith("-"):
            name, equals, value = word.partition("=") if word.startswith("--") else (word, "", "")
            options.append([_ALIASES.get(name, name), *([value] if equals else [])])
        elif options:
            options[-1].append(word)
        else:
            raise EvidenceError(
                f"`{word}` is not a dbt option. Put only options after --, such as: -- --select {word}"
            )
    return options
