"""manifest.json as a project."""

import hashlib
import re
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from evidence_tool.artifacts.assets import ASSET_KINDS, owner_name, read_asset
from evidence_tool.artifacts.checks import read_data_tests, read_unit_test
from evidence_tool.artifacts.decode import decode_file
from evidence_tool.artifacts.header import Header
from evidence_tool.artifacts.marker import read_marker
from evidence_tool.artifacts.model import FIVE_CHECKS, Exposure, InputFile, Marker, Project
from evidence_tool.artifacts.nodes import Macro, Node

MANIFEST = "manifest.json"

_PARSE_TIME = re.compile(rb'"created_at": ?[0-9.]+')


class _Group(Struct):
    name: str = ""
    owner: Any = None


class _File(Struct):
    metadata: Header
    nodes: dict[str, Node]
    sources: dict[str, Node] | None = None
    unit_tests: dict[str, Node] | None = None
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
    nodes = [(key, key.partition(".")[0], node) for key, node in file.nodes.items() if node.enabled]
    nodes += [(key, "source", node) for key, node in (file.sources or {}).items() if node.enabled]
    macros = file.macros or {}
    assets = {
        key: read_asset(key, kind, node, owners, macros) for key, kind, node in nodes if kind in ASSET_KINDS
    }
    checks = read_data_tests(((key, node) for key, kind, node in nodes if kind == "test"), assets, macros)
    markers = {}
    for check in checks.values():
        if check.kind in FIVE_CHECKS:
            if marker := read_marker(file.nodes[check.id].compiled_code, check.id, path):
                markers[check.id] = marker
            for owner in check.owners:
                assets[owner].partition_column = assets[owner].partition_column or check.partition_column
    for key, node in (file.unit_tests or {}).items():
        if node.enabled:
            checks[key] = read_unit_test(key, node, assets)
    project = Project(
        name=file.metadata.project_name
        or next((key.split(".")[1] for key in assets if "." in key), "default"),
        assets=assets,
        checks=checks,
        metric_count=len(file.metrics or ()),
        exposures=[Exposure(node.name or key, node.parents) for key, node in (file.exposures or {}).items()],
        functions={key: node.parents for key, node in (file.functions or {}).items()},
        metrics_digest=_metrics_digest(file) if file.metrics else "",
        target_dir=target_dir,
    )
    return Manifest(project, file.metadata.invocation_id, markers, InputFile(MANIFEST, digest))


def _metrics_digest(file: _File) -> str:
    digest = hashlib.sha256()
    for _, definition in sorted({**(file.metrics or {}), **(file.semantic_models or {})}.items()):
        digest.update(_PARSE_TIME.sub(b"", bytes(definition)))
    for key, node in sorted(file.nodes.items()):
        if len(node.time_spine) > len("null") or node.name == "metricflow_time_spine":
            digest.update(
                f"{key} {node.database} {node.schema} {node.alias}".encode() + bytes(node.time_spine)
            )
    return digest.hexdigest()
