"""The checks that were removed or loosened."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from evidence_tool.artifacts.code import ProjectCode
from evidence_tool.artifacts.definitions import Definitions, NodeDefinition, Settings
from evidence_tool.lineage.diff.changes import Change, Kind
from evidence_tool.lineage.diff.words import sql_words

_CONFIG = ("severity", "where", "warn_if", "error_if", "fail_calc", "limit")
_DEFAULTS = {"severity": "error", "warn_if": "!= 0", "error_if": "!= 0", "fail_calc": "count(*)"}
_OWN_DEFAULTS = {"min_rows": 1, "max_rate": 0, "max_surplus_rows": 0, "lookback": 0, "total_tolerance": 0}
_LOWER_BOUND = re.compile(r"(warn_)?min_.*|lookback|at_least")
_UPPER_BOUND = re.compile(r"(warn_)?max_.*|warn_rate|.*tolerance|(warn|error)_(if|after)")
_THRESHOLD = re.compile(r"\s*(?:>\s*(\d+)|!=\s*0)\s*")
_STRICT_WHEN = {"allow_empty": False, "across_partitions": True, "blank_is_null": True, "severity": "error"}
_STRICTER_IF_LONGER = ("columns", "expected_values")
_STRICTER_IF_SHORTER = ("values", "except_dates", "key", "combination_of_columns")
_SQL = ("where", "code", "expression", "fail_calc", "warn_if", "error_if")
_HOURS = {"minute": 1 / 60, "hour": 1, "day": 24}


class _Check(NamedTuple):
    subject: tuple[str, ...]  # what it is and what it is on. dbt's id changes with the arguments
    name: str
    settings: Settings


class _Weakening(NamedTuple):
    is_sure: bool  # False if we cannot tell whether more passes
    text: str


def check_changes(
    old: Definitions, old_code: ProjectCode, new: Definitions, new_code: ProjectCode
) -> list[Change]:
    successors = defaultdict(list)
    for check in _checks(new, new_code):
        successors[check.subject].append(check)
    changes = []
    for check in _checks(old, old_code):
        weakenings = [
            list(_weakenings(check.settings, other.settings)) for other in successors[check.subject]
        ]
        if not weakenings:
            changes.append(Change(check.name, "removed"))
        elif closest := min(weakenings, key=len):
            kind: Kind = "loosened" if any(edit.is_sure for edit in closest) else "changed"
            changes.append(Change(check.name, kind, "; ".join(edit.text for edit in closest)))
    return changes


def _checks(definitions: Definitions, code: ProjectCode) -> Iterator[_Check]:
    for key, node in ((definitions.nodes or {}) | (definitions.unit_tests or {})).items():
        if key.startswith(("test.", "unit_test.")) and (node.config or {}).get("enabled") is not False:
            yield _test(key, node, code)
    for key, source in (definitions.sources or {}).items():
        ages = {name: getattr(source.freshness, name, None) for name in ("warn_after", "error_after")}
        hours = {
            name: age.count * _HOURS.get(age.period, 1) for name, age in ages.items() if age and age.count
        }
        if hours and key in code.assets:
            yield _Check((key,), f"freshness of {code.assets[key].shown_name}, in hours", hours)


def _test(key: str, node: NodeDefinition, code: ProjectCode) -> _Check:
    config = {name: value for name in _CONFIG if (value := (node.config or {}).get(name)) is not None}
    settings = _DEFAULTS | config
    settings["severity"] = str(settings["severity"]).lower()
    generic = node.test_metadata
    if generic is None:
        body = {"code": node.raw_code, "given": node.given, "expect": node.expect}
        return _Check((key,), node.name, settings | body)
    arguments = {name: value for name, value in (generic.kwargs or {}).items() if value is not None}
    model, column = str(arguments.pop("model", "")), str(arguments.pop("column_name", ""))
    parents = (node.depends_on and node.depends_on.nodes) or ("",)
    owner = code.assets.get(node.attached_node or parents[-1])
    place = ".".join(filter(None, [owner.shown_name if owner else model, column]))
    defaults = _OWN_DEFAULTS if generic.namespace == "run_evidence" else {}
    subject = (generic.namespace or "", generic.name or "", node.attached_node or model, column.lower())
    return _Check(subject, f"{generic.name} on {place}", settings | defaults | arguments)


def _weakenings(old: Settings, new: Settings) -> Iterator[_Weakening]:
    """Each setting that may let more data pass."""
    for name in sorted(old.keys() | new.keys()):
        was, now = old.get(name), new.get(name)
        if was == now or (name in _SQL and sql_words(str(was)) == sql_words(str(now))):
            continue
        if (is_looser := _is_looser(name, was, now)) is not False:
            is_long = name in ("code", "given", "expect")
            text = f"its {name} changes" if is_long else f"{name}: {_shown(was)} -> {_shown(now)}"
            yield _Weakening(bool(is_looser), text)


def _is_looser(name: str, was: Any, now: Any) -> bool | None:
    """None if we cannot tell."""
    if name in _STRICT_WHEN:
        return bool((was or False) == _STRICT_WHEN[name] != (now or False))
    if name == "where" and None in (was, now):
        return was is None
    if name in _STRICTER_IF_LONGER + _STRICTER_IF_SHORTER:
        before, after = _members(was), _members(now)
        return bool(before - after if name in _STRICTER_IF_LONGER else after - before)
    is_lower = bool(_LOWER_BOUND.fullmatch(name))
    if not is_lower and not _UPPER_BOUND.fullmatch(name):
        return None
    if None in (was, now):
        return now is None
    first, second = _number(was), _number(now)
    if first is None or second is None:
        return None
    return second < first if is_lower else second > first


def _members(value: Any) -> set[str]:
    if isinstance(value, dict):
        return set(map(str, value.items()))
    return set(map(str, value if isinstance(value, list) else [] if value is None else [value]))


def _number(value: Any) -> float | None:
    if isinstance(value, str) and (threshold := _THRESHOLD.fullmatch(value)):
        return float(threshold[1] or 0)
    return value if isinstance(value, int | float) else None


def _shown(value: Any) -> str:
    return "not set" if value is None else str(value)
