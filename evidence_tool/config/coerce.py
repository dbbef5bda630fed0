"""Settings as people type them, made into what the schema asks where only one reading is possible."""

from typing import Any

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import parse_duration

_TRUTHS = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}


def coerce(value: Any, schema: dict[str, Any], definitions: dict[str, Any], where: str = "") -> Any:
    name = schema.get("$ref", "").rpartition("/")[2]
    schema = definitions.get(name, schema)
    types = schema.get("type", ())
    if isinstance(value, dict):
        return _mapping(value, schema, definitions, where)
    if isinstance(value, list):
        items = schema.get("items", {})
        return [coerce(item, items, definitions, f"{where}[{index}]") for index, item in enumerate(value)]
    if value is None:
        return value
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if name == "duration":
        try:
            return f"PT{parse_duration(text).total_seconds():f}S"
        except EvidenceError as error:
            raise EvidenceError(f"`{where}`: {error}") from error
    if "array" in types and "string" in types:
        return coerce([value], schema, definitions, where)
    if "enum" in schema:
        return text.lower()
    if "string" in types:
        return text
    if "boolean" in types:
        return _TRUTHS.get(text.lower(), value)
    return int(text) if types == "integer" and text.isdecimal() and len(text) < 10 else value


def _mapping(value: dict[str, Any], schema: dict[str, Any], definitions: dict[str, Any], where: str) -> Any:
    known, others = schema.get("properties", {}), schema.get("additionalProperties") or {}
    return {
        key: coerce(item, known.get(key, others), definitions, f"{where}.{key}".lstrip("."))
        for key, item in value.items()
        # A section whose lines are all commented out says nothing. An empty `match` field would say "all".
        if item is not None or key not in known or where.endswith("match")
    }
