"""How manifest.json declares checks and metrics, in full, so that two manifests can be compared."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from evidence_tool.artifacts.code import manifest_in
from evidence_tool.artifacts.decode import decode_file
from evidence_tool.artifacts.nodes import DependsOn, Freshness

Settings = dict[str, Any]


class GenericTest(Struct, gc=False):
    name: str | None = None
    namespace: str | None = None
    kwargs: Settings | None = None


class NodeDefinition(Struct, gc=False):
    name: str = ""
    raw_code: str | None = None
    config: Settings | None = None
    depends_on: DependsOn | None = None
    attached_node: str | None = None
    test_metadata: GenericTest | None = None
    freshness: Freshness | None = None
    given: Any = None  # `given` and `expect` are a unit test's
    expect: Any = None


class SemanticModelDefinition(Struct, gc=False):
    measures: list[Settings] | None = None


class Definitions(Struct):
    nodes: dict[str, NodeDefinition] | None = None
    sources: dict[str, NodeDefinition] | None = None
    unit_tests: dict[str, NodeDefinition] | None = None
    metrics: dict[str, Settings] | None = None
    semantic_models: dict[str, SemanticModelDefinition] | None = None


def read_definitions(target_dir: Path) -> Definitions:
    return decode_file(manifest_in(target_dir), Definitions)[0]
