"""Shows or hides the author's own text. `graph.py` passes all such text through here."""

from collections.abc import Collection
from typing import Any

from evidence_tool.artifacts.model import FIVE_CHECKS

REDACTED = "<redacted>"

# In a window, derive or parameter declaration, these keys hold names and sizes. Any other may hold SQL.
_WORD_KEYS = {
    *(
        "alias",
        "base",
        "by",
        "calculation",
        "direction",
        "entity",
        "function",
        "grain_to_date",
        "granularity",
    ),
    *("mode", "name", "offset", "offset_to_grain", "preceding", "reset", "second", "type", "units", "window"),
}
_CHECK_KINDS = (*sorted(FIVE_CHECKS), "accepted_values", "relationships", "not_null", "unique", "freshness")
_SIZE_KEYS = {"buckets", "count", "n", "periods", "preceding", "require_full_window"}
_STRUCTURE_KEYS = {"frame", "inputs", "offset", "order", "partition", "rank", "value"}


class Verbatim:
    def text(self, text: str | None) -> str | None:
        return text or None

    def payload(self, value: Any) -> Any:
        return value

    def declaration(self, value: Any) -> Any:
        return value

    def parameters(self, value: Any) -> Any:
        return value


class Redacted(Verbatim):
    def __init__(self, metric_names: Collection[str]) -> None:
        self._metric_names = metric_names

    def text(self, text: str | None) -> str | None:
        return REDACTED if text else None

    def payload(self, value: Any) -> Any:
        return None if value is None else REDACTED

    def declaration(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.declaration(item) for item in value]
        if isinstance(value, dict):
            return {key: self._setting(key, item) for key, item in value.items()}
        return self.payload(value)

    def parameters(self, value: Any) -> Any:
        """Their names stay. Defaults and allowed values are literals of the SQL that they go into."""
        if isinstance(value, dict):
            return dict.fromkeys(value, REDACTED)
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            return [
                {
                    key: self._setting(key, setting) if key in ("name", "type") else REDACTED
                    for key, setting in item.items()
                }
                for item in value
            ]
        return self.payload(value)

    def _setting(self, key: str, value: Any) -> Any:
        if isinstance(value, dict | list):
            return self.declaration(value) if key in _STRUCTURE_KEYS else REDACTED
        if isinstance(value, str):
            count, _, unit = value.partition(" ")
            is_word = (
                value.isidentifier() or value in self._metric_names or (count.isdecimal() and unit.isalpha())
            )
            return value if key in _WORD_KEYS and is_word else REDACTED
        return value if key in _SIZE_KEYS else self.payload(value)


def redacted_overlay(overlay: dict[str, Any]) -> dict[str, Any]:
    """Copies only names, keys and verdicts. Prose holds totals, and the authors and reasons of waivers."""

    def cause(found: dict[str, Any]) -> dict[str, Any]:
        checks = [
            {"name": _check_kind(check["name"]), "status": check["status"], "summary": ""}
            for check in found.get("checks", ())
        ]
        return {key: found[key] for key in ("asset", "partition", "verdict")} | {"checks": checks}

    verdicts = {
        key: {"verdict": trust["verdict"], "summary": "", "causes": list(map(cause, trust.get("causes", ())))}
        for key, trust in overlay.get("verdicts", {}).items()
    }
    kept = {key: overlay[key] for key in ("partition", "as_of", "tables", "assets") if key in overlay}
    return kept | {"verdicts": verdicts}


def _check_kind(name: str) -> str:
    """dbt makes a test's name from its arguments, such as the accepted values."""
    return next((kind for kind in _CHECK_KINDS if kind in name), "a check")
