"""Records against their JSON Schema: each one before it is written, and files that people hand in."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import jsonschema_rs
from msgspec import Struct

from evidence_tool.common import limits
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.files import read_bytes
from evidence_tool.common.schemas import load_schema


class Validation(Struct):
    path: str
    valid: bool
    faults: list[str]


@cache
def _validator() -> Any:
    return jsonschema_rs.Draft202012Validator(load_schema("run_evidence"), validate_formats=True)


def schema_faults(document: Any) -> list[str]:
    validator = _validator()
    try:
        if validator.is_valid(document):
            return []
        return [
            f"{'.'.join(map(str, fault.instance_path)) or 'the record'}: {_shortened(fault.message)}"
            for fault in validator.iter_errors(document)
        ]
    except ValueError as error:  # text that is not Unicode, or nesting past the validator's limit
        return [f"the record: {error}"]


def validate(paths: Iterable[Path | str]) -> list[Validation]:
    """Check each record file, or each one below a folder, against the schema and its `report_path`."""
    results = []
    for path in _record_files(paths):
        document = _read(path)
        listed = document if isinstance(document, list) and document else [document]  # `generate --json`
        faults = [fault for record in listed for fault in schema_faults(record) or _path_faults(record, path)]
        results.append(Validation(str(path), not faults, faults))
    return results


def _record_files(paths: Iterable[Path | str]) -> Iterator[Path]:
    for path in map(Path, paths):
        if not path.is_dir():
            yield path
            continue
        below = [
            file
            for file in sorted(path.rglob("*.json"))
            if file.name != "index.json"
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        ]
        if not below:
            raise EvidenceError(f"{path} holds no records. Name a store, a run's folder or a record.")
        yield from below


def _read(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path, limits.RECORD_BYTES), object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise EvidenceError(f"{path} cannot be read as JSON: {error}. Is it a whole record?") from error
    except RecursionError as error:
        raise EvidenceError(f"{path} nests too deeply for a record. Is it the right file?") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError(f"the key `{Counter(key for key, _ in pairs).most_common(1)[0][0]}` is repeated")
    return found


def _path_faults(record: dict[str, Any], path: Path) -> list[str]:
    relative = record["report_path"].replace("\\", "/")
    try:
        if any((base / relative).is_file() for base in (Path(), *path.resolve().parents)):
            return []
    except OSError:  # a name too long for the file system names no file
        pass
    return [
        f"report_path: {_shortened(relative)} is not in the working directory, or a folder above the record"
    ]


def _shortened(text: str) -> str:
    return text if len(text) <= 200 else f"{text[:100]}...{text[-97:]}"
