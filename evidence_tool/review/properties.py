"""Where in a project's YAML files the suggested checks belong, and adding them there.

dbt allows a model one entry. A version's own `data_tests` replace the model's, as a key replaces one that
`<<` merges in, so a list that is new at such a place must repeat the tests that it would hide.
"""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from msgspec import Struct

from evidence_tool.artifacts.model import PACKAGE, Project
from evidence_tool.common.files import write_text
from evidence_tool.review.suggestions import ModelAdvice
from evidence_tool.review.yaml_document import NotEditableError, Place, YamlDocument, block_yaml

Suggested = dict[str, dict[str, Any]]  # arguments by kind of check


class Addition(Struct):
    """Tests to append to one list: a model's, or that of one of its versions."""

    model: str
    tests: list[Any]
    version: Any = None
    key: str = "data_tests"  # or dbt's older `tests`, where the entry uses that
    repeated: int = 0  # how many of the first tests apply already, and would be hidden by a new list
    file: str | None = None  # from the project's root; None for a model that has no entry
    written: bool = False
    obstacle: str | None = None  # why it could not be written; with no tests, why none can be advised


class _Entry(NamedTuple):
    file: str
    document: YamlDocument
    place: Place
    data: dict[str, Any]


class Properties:
    def __init__(self, folder: Path, project: Project) -> None:
        self._folder, self._project = folder, project
        self._test_names = {check.name for check in project.checks.values()}
        self._documents: dict[str, YamlDocument] = {}
        self._entries: dict[str, dict[str, _Entry]] = {}  # by file, then by model

    def additions(self, models: list[ModelAdvice], write: bool) -> list[Addition]:
        """What the files lack as they stand now, which may be less than when dbt parsed them."""
        by_name: dict[str, list[ModelAdvice]] = defaultdict(list)
        for model in models:
            by_name[model.id.split(".")[2]].append(model)
        additions = [
            addition
            for name, versions in by_name.items()
            if any(version.suggested for version in versions)
            for addition in self._for_model(name, versions, write)
        ]
        self._save(additions)
        return additions

    def _for_model(self, name: str, versions: list[ModelAdvice], write: bool) -> list[Addition]:
        file = versions[0].described_in or self._files_by_model.get(name)
        if file is None:
            additions = [self._unplaced(name, model) for model in versions if model.suggested]
            if write and versions[0].name == name:
                self._add_entry(additions[0], self._project.assets[versions[0].id].path)
            return additions
        try:
            entry = self._entries_in(file).get(name)
            if entry is None:
                raise NotEditableError("it no longer has this model's entry. Run `dbt parse`")
            placed = self._placed(name, entry, versions)
        except NotEditableError as error:
            # Without the file, nothing shows which tests a version's new list would hide.
            addition = self._unplaced(name, versions[0]) if versions[0].name == name else Addition(name, [])
            addition.file, addition.obstacle = file, str(error)
            return [addition]
        for place, addition in placed.items() if write else ():
            _append(entry.document, place, addition.key, addition.tests, addition)
        return list(placed.values())

    def _unplaced(self, name: str, model: ModelAdvice) -> Addition:
        version = None if model.name == name else model.name.removeprefix(f"{name}.v")
        tests = self._tests(model.suggested, model.name)
        return Addition(name, tests, int(version) if version and version.isdecimal() else version)

    def _placed(self, name: str, entry: _Entry, models: list[ModelAdvice]) -> dict[Place, Addition]:
        suggested = {model.name: model.suggested for model in models}
        listed = entry.data.get("versions")
        versions = {
            (*entry.place, "versions", index): version
            for index, version in enumerate(listed if isinstance(listed, list) else [])
            if isinstance(version, dict)
        }
        wanted = {
            place: suggested.get(f"{name}.v{version.get('v')}", {}) for place, version in versions.items()
        }
        heirs = [place for place, version in versions.items() if _own_tests(version) is None]
        if not versions:
            wanted[entry.place] = suggested.get(name, {})
        elif heirs and all(wanted[place] == wanted[heirs[0]] for place in heirs):
            wanted = {entry.place: wanted[heirs[0]]} | {
                key: wanted[key] for key in wanted if key not in heirs
            }
        placed = {}
        for place, checks in wanted.items():
            data = versions.get(place, entry.data)
            key = "tests" if data.get("tests") else "data_tests"
            current = _own_tests(entry.data if place in heirs else data) or []
            hidden = current if place in heirs or entry.document.is_merged_in(place, key) else []
            present = set(map(_test_name, current))
            lacking = {kind: given for kind, given in checks.items() if f"{PACKAGE}.{kind}" not in present}
            # Tests that all versions share are left for dbt to name after each.
            owner = f"{name}.v{data.get('v')}" if place in versions else None if versions else name
            if lacking:
                tests = [*hidden, *self._tests(lacking, owner)]
                version = data.get("v") if place in versions else None
                placed[place] = Addition(name, tests, version, key, len(hidden), entry.file)
        return placed

    def _tests(self, suggested: Suggested, owner: str | None) -> list[Any]:
        tests = []
        for kind, arguments in suggested.items():
            name = owner and f"{owner.replace('.', '_')}_{kind}"
            named = {"name": name} if name and name not in self._test_names else {}
            tests.append({f"{PACKAGE}.{kind}": {**named, "arguments": arguments}})
        return tests

    def _add_entry(self, addition: Addition, model_path: str) -> None:
        """In a file named like the model's own, beside it."""
        if not _is_inside(model_path) or not (self._folder / model_path).is_file():
            addition.obstacle = f"{model_path} is not in the project. Run `dbt parse`"
            return
        file = PurePosixPath(model_path).with_suffix(".yml").as_posix()
        entries = [{"name": addition.model, addition.key: addition.tests}]
        if not (self._folder / file).exists():
            write_text(self._folder / file, f"version: 2\n\n{block_yaml({'models': entries})}")
            addition.file, addition.written = file, True
            return
        try:
            document = self._document(file)
            if not isinstance(document.data, dict):
                raise NotEditableError("it holds no properties")
        except NotEditableError as error:
            addition.obstacle = f"{file}: {error}"
            return
        _append(document, (), "models", entries, addition)
        addition.file = file if addition.written else None

    def _save(self, additions: list[Addition]) -> None:
        by_file = defaultdict(list)
        for addition in additions:
            if addition.written and addition.file in self._documents:
                by_file[addition.file].append(addition)
        for file, appended in by_file.items():
            try:
                self._documents[file].save()
            except NotEditableError as error:
                for addition in appended:
                    addition.written, addition.obstacle = False, str(error)

    def _document(self, file: str) -> YamlDocument:
        if file not in self._documents:
            if not _is_inside(file):
                raise NotEditableError("it is outside the project")
            self._documents[file] = YamlDocument(self._folder / file)
        return self._documents[file]

    def _entries_in(self, file: str) -> dict[str, _Entry]:
        if file not in self._entries:
            document = self._document(file)
            listed = document.data.get("models") if isinstance(document.data, dict) else None
            self._entries[file] = {
                str(data.get("name")): _Entry(file, document, ("models", index), data)
                for index, data in enumerate(listed if isinstance(listed, list) else [])
                if isinstance(data, dict)
            }
        return self._entries[file]

    @cached_property
    def _files_by_model(self) -> dict[str, str]:
        """Finds an entry that was written after dbt parsed the project. A second one would break it."""
        own = (
            asset
            for key, asset in self._project.assets.items()
            if key.startswith(f"model.{self._project.name}.")
        )
        roots = {asset.path.partition("/")[0] for asset in own if asset.path and _is_inside(asset.path)}
        found: dict[str, str] = {}
        for path in sorted(path for root in roots for path in (self._folder / root).rglob("*.y*ml")):
            file = path.relative_to(self._folder).as_posix()
            with suppress(NotEditableError):
                found |= dict.fromkeys(self._entries_in(file), file)
        return found


def _append(document: YamlDocument, place: Place, key: str, items: list[Any], addition: Addition) -> None:
    try:
        document.append(place, key, items)
        addition.written = True
    except NotEditableError as error:
        addition.obstacle = str(error)


def _own_tests(data: dict[str, Any]) -> list[Any] | None:
    """As dbt has it, an empty `data_tests` is a version's own list, and an empty `tests` is none."""
    tests = data.get("tests") or data.get("data_tests")
    return tests if isinstance(tests, list) else None


def _test_name(test: Any) -> str:
    return str(test.get("test_name") or next(iter(test), "") if isinstance(test, dict) else test)


def _is_inside(path: str) -> bool:
    return not Path(path).is_absolute() and ".." not in Path(path).parts
