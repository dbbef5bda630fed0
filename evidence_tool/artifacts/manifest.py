"""manifest.json as a project."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Raw, Struct, ValidationError
from msgspec.json import Decoder

from evidence_tool.artifacts.assets import ASSET_KINDS, owner_name, read_asset
from evidence_tool.artifacts.checks import read_data_tests, read_unit_test
from evidence_tool.artifacts.decode import decode_file, explained
from evidence_tool.artifacts.header import Header
from evidence_tool.artifacts.marker import read_marker
from evidence_tool.artifacts.model import FIVE_CHECKS, Exposure, InputFile, Marker, Project
from evidence_tool.artifacts.nodes import Macro, Node, TestNode

MANIFEST = "manifest.json"

_PARSE_TIME = re.compile(rb'"created_at": ?[0-9.]+')
_ASSET_PREFIXES = tuple(f"{kind}." for kind in ASSET_KINDS)
_N = TypeVar("_N", Node, TestNode)


class _Group(Struct):
    name: str = ""
    owner: Any = None


class _File(Struct):
    metadata: Header
    nodes: dict[str, Raw]  # decoded one at a time, which is quicker than holding them all
    sources: dict[str, Node] | None = None
    unit_tests: dict[str, TestNode] | None = None
    exposures: dict[str, Node] | None = None
    macros: dict[str, Macro] | None = None
    metrics: dict[str, Raw] | None = None
    semantic_models: dict[str, Raw] | None = None
    functions: dict[str, Node] | None = None
    groups: dict[str, _Group] | None = None


class Manifest(Struct):
    project: Project
    invocation_id: str | None
    markers: dict[str, Marker]  # dbt 2.0 keeps compiled SQL only here
    input: InputFile


def read_manifest(target_dir: Path) -> Manifest:
    path = target_dir / MANIFEST
    file, digest = decode_file(path, _File)
    file.metadata.expect("manifest", path)
    owners = {group.name: owner_name(group.owner) for group in (file.groups or {}).values()}
    macros, assets, spines = file.macros or {}, {}, {}
    for key, node in _nodes(file, _ASSET_PREFIXES, Node, path):
        assets[key] = read_asset(key, key.partition(".")[0], node, owners, macros)
        if len(node.time_spine) > len("null") or node.name == "metricflow_time_spine":
            spines[key] = node
    for key, node in (file.sources or {}).items():
        if _is_enabled(node):
            assets[key] = read_asset(key, "source", node, owners, macros)
    checks, markers = {}, {}
    for check, test in read_data_tests(_nodes(file, ("test.",), TestNode, path), assets, macros):
        checks[check.id] = check
        if check.kind in FIVE_CHECKS:
            if marker := read_marker(test.compiled_code, check.id, path):
                markers[check.id] = marker
            for owner in check.owners:
                assets[owner].partition_column = assets[owner].partition_column or check.partition_column
    for key, test in (file.unit_tests or {}).items():
        if _is_enabled(test):
            checks[key] = read_unit_test(key, test, assets)
    project = Project(
        name=file.metadata.project_name
        or next((key.split(".")[1] for key in assets if "." in key), "default"),
        assets=assets,
        checks=checks,
        metric_count=len(file.metrics or ()),
        exposures=[Exposure(node.name or key, node.parents) for key, node in (file.exposures or {}).items()],
        functions={key: node.parents for key, node in (file.functions or {}).items()},
        metrics_digest=_metrics_digest(file, spines) if file.metrics else "",
        target_dir=target_dir,
    )
    return Manifest(project, file.metadata.invocation_id, markers, InputFile(MANIFEST, digest))


def _nodes(file: _File, prefixes: tuple[str, ...], shape: type[_N], path: Path) -> Iterator[tuple[str, _N]]:
    """The enabled nodes whose ids start so."""
    decode = Decoder(shape).decode
    with explained(path):
        for key, raw in file.nodes.items():
            if key.startswith(prefixes):
                try:
                    node = decode(raw)
                except ValidationError as error:
                    raise ValidationError(f"{key}: {error}") from error
                if _is_enabled(node):
                    yield key, node


def _is_enabled(node: Node | TestNode) -> bool:
    return node.config is None or node.config.enabled is not False


def _metrics_digest(file: _File, time_spines: dict[str, Node]) -> str:
    digest = hashlib.sha256()
    for _, definition in sorted({**(file.metrics or {}), **(file.semantic_models or {})}.items()):
        digest.update(_PARSE_TIME.sub(b"", bytes(definition)))
    for key, node in sorted(time_spines.items()):
        digest.update(f"{key} {node.database} {node.schema} {node.alias}".encode() + bytes(node.time_spine))
    return digest.hexdigest()
