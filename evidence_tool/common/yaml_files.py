"""YAML as people write it, built from the events of PyYAML's C parser.

PyYAML's own loader keeps the last of two equal keys, reads `no` and `on` as booleans, and has no
bound on nesting or aliases. Here keys are always text, and values follow YAML 1.2.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from evidence_tool.common import limits
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.files import read_bytes

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?")


def read_yaml(path: Path, limit: int) -> Any:
    """The one document in a YAML or JSON file of at most `limit` bytes."""
    return parse_yaml(read_bytes(path, limit), str(path))


def parse_yaml(source: str | bytes, name: str) -> Any:
    """The one document in `source`, as dicts, lists and scalars. `name` is for error messages."""
    try:
        return _Builder(yaml.parse(source, yaml.CSafeLoader), name).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = " ".join(filter(None, (error.problem, error.context)))
        remedy = (
            "Indent with spaces, not tabs, and quote odd text"
            if "any token" in cause
            else "Correct the YAML there"
        )
        raise EvidenceError(f"{name}, line {line}: {cause}. {remedy}.") from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise EvidenceError(f"{name} is not UTF-8 text. Save it as UTF-8.") from error


def _scalar(event: Any) -> Any:
    text = event.value
    if not event.implicit[0]:
        return text
    if text in _WORDS:
        return _WORDS[text]
    if number := _NUMBER.fullmatch(text):
        value = float(text) if number[2] else int(text)
        return value if str(value) == text else text  # a name such as 1.10 must not become 1.1
    return text


class _Anchor(NamedTuple):
    value: Any
    size: int  # how many values it holds
    height: int  # how many levels it nests


class _Builder:
    def __init__(self, events: Iterator[Any], name: str) -> None:
        self._events = events
        self._name = name
        self._anchors: dict[str, _Anchor] = {}
        self._values = 0
        self._aliased = 0
        self._deepest = 0

    def document(self) -> Any:
        found = None
        for event in self._events:
            if type(event) is yaml.DocumentStartEvent:
                value = self._value(next(self._events), 0)
                if found is not None and value is not None:
                    raise self._error(event, "a second document starts. Keep one document in the file")
                found = value if found is None else found
        return found

    def _error(self, event: Any, cause: str) -> EvidenceError:
        return EvidenceError(f"{self._name}, line {event.start_mark.line + 1}: {cause}.")

    def _check_depth(self, event: Any, depth: int) -> None:
        if depth > limits.NESTING:
            raise self._error(event, f"nesting is over the limit of {limits.NESTING} levels. Flatten it")
        self._deepest = max(self._deepest, depth)

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.anchor is None:
            return self._node(event, depth)
        before, deepest, self._deepest = self._values, self._deepest, depth
        value = self._node(event, depth)
        self._anchors[event.anchor] = _Anchor(value, self._values - before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest)
        return value

    def _node(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.ScalarEvent:
            self._values += 1 + len(event.value) // 100  # long text counts for more towards the alias limit
            return _scalar(event)
        self._values += 1
        self._check_depth(event, depth + 1)
        if type(event) is yaml.MappingStartEvent:
            return self._mapping(depth + 1)
        items = []
        while type(item := next(self._events)) is not yaml.SequenceEndEvent:
            items.append(self._value(item, depth + 1))
        return items

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(event, f"*{event.anchor} names no finished anchor. Quote it if it is text")
        value, size, height = self._anchors[event.anchor]
        self._check_depth(event, depth + height)
        self._values += size
        self._aliased += size
        if self._aliased > limits.ALIAS_VALUES:
            raise self._error(
                event, f"aliases expand to over the limit of {limits.ALIAS_VALUES:,} values. Use fewer"
            )
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(key := next(self._events)) is not yaml.MappingEndEvent:
            if type(key) is not yaml.ScalarEvent:
                raise self._error(key, "a key is not plain text. Quote it")
            value = self._value(next(self._events), depth)
            if key.value == "<<" and key.implicit[0]:
                for part in value if isinstance(value, list) else [value]:
                    if not isinstance(part, dict):
                        raise self._error(key, "`<<` merges only mappings. Point it at one")
                    merged = part | merged
            elif key.value in own:
                raise self._error(key, f"the key `{key.value}` is repeated. Keep one of them")
            else:
                own[key.value] = value
        return merged | own if merged else own
