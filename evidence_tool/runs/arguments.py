"""The user's dbt arguments, and the dbt commands that `build` makes of them."""

import json
import re
from collections.abc import Callable, Sequence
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
    "-d": "--debug",
    "-f": "--full-refresh",
    "-q": "--quiet",
    "-t": "--target",
    "-x": "--fail-fast",
    "-s": "--select",
    "-m": "--select",
    "--models": "--select",
    "--model": "--select",
    "--resource-types": "--resource-type",
    "--exclude-resource-types": "--exclude-resource-type",
}
_WINDOW = ("--event-time-start", "--event-time-end")
_SELECTION = (
    *("--select", "--exclude", "--selector", "--indirect-selection"),
    *("--resource-type", "--exclude-resource-type"),
)
_DEFERRAL = ("--state", "--defer-state", "--favor-state", "--no-favor-state")
# Which command takes which option. dbt's help is asked about any other, which costs a start of dbt.
_FOR_ALL = (
    *_SELECTION,
    *_DEFERRAL,
    *("--defer", "--no-defer", "--target", "--profile", "--profiles-dir", "--project-dir", "--vars"),
    *("--target-path", "--log-path", "--warn-error", "--fail-fast", "--no-partial-parse", "--no-use-colors"),
)
_ONLY_FOR_BUILD = (*_WINDOW, "--empty", "--no-empty", "--full-refresh", "--sample", "--show")
# `dbt ls` does not take these, or would print its list in another form.
_NOT_FOR_LS = (
    "--store-failures",
    "--threads",
    "--log-format",
    "--log-level",
    "--debug",
    "--quiet",
    "--no-quiet",
)
_OPTION_HEADING = re.compile(r"^ {1,8}(-.*?)(?:  |$)", re.MULTILINE)

# Gives the help text of a dbt command.
Help = Callable[[str], str]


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
        if self.full_refresh:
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
    def project_name(self) -> str:
        return str(self._project.get("name") or "")

    @property
    def log_dir(self) -> Path:
        given = self._value("--log-path")
        return Path(given) if given else self.project_dir / str(self._project.get("log-path") or "logs")

    @property
    def favors_state(self) -> bool:
        return self._flag("--defer") and self._flag("--favor-state")

    @property
    def may_catch_up(self) -> bool:
        """Whether to run what dbt skips after a failed test, for the sake of a range's other partitions."""
        return len(self.keys) > 1 and not (self.empty_or_sampled or self._flag("--fail-fast"))

    def listing(self, help_of: Help) -> list[str]:
        form = ["--quiet", "--log-format", "text", "--output", "json", "--output-keys", "unique_id"]
        return ["ls", *self._passed_on([*_NOT_FOR_LS, *self._refused_by("ls", help_of)]), *form]

    def connection_options(self) -> list[str]:
        """The options that say which warehouse to reach, and how."""
        names = ("--target", "--profile", "--profiles-dir", "--vars", "--threads")
        return [word for option in self._options if option[0] in names for word in option] + self._profiles()

    @property
    def full_refresh(self) -> bool:
        return bool(self._flag("--full-refresh"))

    def build(self, microbatch: bool) -> list[str]:
        return ["build", *self._passed_on(), *(self._window() if microbatch else ())]

    def build_skipped(self, state_dir: Path, microbatch: bool) -> list[str]:
        return ["build", *self._skipped_in(state_dir), *(self._window() if microbatch else ())]

    def test_skipped(self, state_dir: Path, help_of: Help) -> list[str]:
        """Not `build`, in which one failed test would skip the tests below it."""
        return ["test", *self._skipped_in(state_dir, self._refused_by("test", help_of))]

    def retest(self, selectors: Sequence[str], keys: list[str], target_dir: Path, help_of: Help) -> list[str]:
        """The data tests of some assets, for other partitions than the build's, and into another folder."""
        without = [*_SELECTION, "--favor-state", "--fail-fast", "--target-path", "--vars"]
        variables = {name: value for name, value in self._vars.items() if name != PARTITION_VAR}
        variables |= {PARTITION_VAR: partitions.span(keys)} if keys else {}
        return [
            *("test", *self._passed_on([*without, *self._refused_by("test", help_of)])),
            *(("--vars", _as_yaml(variables)) if variables else ()),
            *("--select", *selectors, "--resource-type", "test", "--indirect-selection", "eager"),
            *("--target-path", str(target_dir), "--no-fail-fast"),
        ]

    def _skipped_in(self, state_dir: Path, without: Sequence[str] = ()) -> list[str]:
        """Selects the nodes that the folder's results call skipped. The user's state is still deferred to."""
        deferred_to = self._value("--defer-state") or self._value("--state")
        return [
            *self._passed_on([*_SELECTION, *_DEFERRAL, *without]),
            *("--select", "result:skipped", "--indirect-selection", "empty", "--state", str(state_dir)),
            *(("--defer-state", deferred_to, "--no-favor-state") if deferred_to else ()),
        ]

    def _refused_by(self, command: str, help_of: Help) -> list[str]:
        unknown = {option for option, *_ in self._options} - {*_FOR_ALL, *_ONLY_FOR_BUILD, *_NOT_FOR_LS}
        headings = _OPTION_HEADING.findall(help_of(command)) if unknown else []
        listed = re.split(r"[\s,/=]+", " ".join(headings))
        return [*_ONLY_FOR_BUILD, *unknown.difference(listed)]

    def _passed_on(self, without: Sequence[str] = ()) -> list[str]:
        replaced = ("--project-dir", "--vars") if self.keys else ("--project-dir",)
        words = [
            word for option in self._options if option[0] not in (*without, *replaced) for word in option
        ]
        if self.keys and "--vars" not in without:
            words += ["--vars", _as_yaml(self._vars | {PARTITION_VAR: partitions.span(self.keys)})]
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
            f"{edge.replace(tzinfo=zone).astimezone(UTC):%Y-%m-%dT%H:%M:%S}"
            for edge in (first.start, last.end)
        )
        return [_WINDOW[0], start, _WINDOW[1], end]


def project_dir_in(words: Sequence[str]) -> str | None:
    """The --project-dir among dbt's arguments, which is then the tool's too."""
    return next(
        (option[1] for option in reversed(_grouped(words)) if option[0] == "--project-dir" and option[1:]),
        None,
    )


def _as_yaml(variables: dict[str, Any]) -> str:
    """YAML, as dbt reads it: the user's dates stay dates."""
    import yaml

    return yaml.safe_dump(variables, default_flow_style=True, allow_unicode=True, width=1 << 30).strip()


def _variable(option: str) -> str:
    return option[2:].replace("-", "_").upper()


def _short_options(word: str) -> list[list[str]]:
    """As dbt reads them: `-xq` is two flags, and `-tprod` an option with its value."""
    name, rest = word[:2], word[2:]
    if not rest or name not in _ALIASES:
        return [[_ALIASES.get(word, word)]]
    if _ALIASES[name] in ("--select", "--target"):
        return [[_ALIASES[name], rest]]
    return [[_ALIASES[name]], *_short_options(f"-{rest}")]


def _grouped(words: Sequence[str]) -> list[list[str]]:
    options: list[list[str]] = []
    for word in words:
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            options.append([_ALIASES.get(name, name), *([value] if equals else [])])
        elif word.startswith("-"):
            options += _short_options(word)
        elif options:
            options[-1].append(word)
        else:
            raise EvidenceError(
                f"`{word}` is not a dbt option. Put only options after --, such as: -- --select {word}"
            )
    return options
