"""The parts of dbt's files that `build` needs to rerun the nodes that dbt skipped after a failed test."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from evidence_tool.artifacts.decode import decode_file
from evidence_tool.artifacts.manifest import MANIFEST
from evidence_tool.artifacts.results import RUN_RESULTS


class _Config(Struct, gc=False):
    materialized: Any = None
    incremental_strategy: Any = None
    unique_key: Any = None
    pre_hook: Any = msgspec.field(default=None, name="pre-hook")
    meta: Any = None

    @property
    def only_appends(self) -> bool:
        """An incremental model with no key, strategy or hook that replaces its earlier rows."""
        keyless = self.incremental_strategy in (None, "merge", "delete+insert") and not self.unique_key
        replaces = self.pre_hook or (isinstance(self.meta, dict) and self.meta.get("builds_by_partition"))
        appends = keyless or self.incremental_strategy == "append"
        return self.materialized == "incremental" and appends and not replaces


class _Node(Struct, gc=False):
    config: _Config | None = None


class _Manifest(Struct):
    nodes: dict[str, _Node]
    parent_map: dict[str, list[str]] | None = None


class Dag(Struct):
    """Every node of the project, tests and functions too, by id."""

    parents: dict[str, list[str]]
    irreversible: set[str]  # snapshots and append-only models: a rebuild does not remove their bad rows
    ephemeral: set[str]


def read_dag(target_dir: Path) -> Dag:
    manifest, _ = decode_file(target_dir / MANIFEST, _Manifest)
    configs = {node_id: node.config or _Config() for node_id, node in manifest.nodes.items()}
    return Dag(
        parents=manifest.parent_map or {},
        irreversible={
            node for node, config in configs.items() if node.startswith("snapshot.") or config.only_appends
        },
        ephemeral={node for node, config in configs.items() if config.materialized == "ephemeral"},
    )


class _Results(Struct):
    metadata: msgspec.Raw
    results: list[dict[str, Any]]
    args: dict[str, Any] = {}
    elapsed_time: Any = 0


class ResultsFile:
    """A run_results.json, kept since the next dbt command replaces it."""

    def __init__(self, target_dir: Path) -> None:
        self._file, _ = decode_file(target_dir / RUN_RESULTS, _Results)

    @property
    def statuses(self) -> dict[str, str]:
        return {result["unique_id"]: str(result.get("status")).lower() for result in self._file.results}

    def write_only(self, nodes: set[str], state_dir: Path) -> None:
        """Write a `--state` folder, in which dbt's `result:` selects exactly these nodes."""
        results = [result for result in self._file.results if result["unique_id"] in nodes]
        trimmed = msgspec.structs.replace(self._file, results=results, args={})  # args may hold secrets
        (state_dir / RUN_RESULTS).write_bytes(msgspec.json.encode(trimmed))
