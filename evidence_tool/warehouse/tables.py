"""Where each asset is in the warehouse, as a manifest has it."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from evidence_tool.artifacts.assets import ASSET_KINDS
from evidence_tool.artifacts.decode import decode_file
from evidence_tool.artifacts.manifest import MANIFEST
from evidence_tool.common.errors import EvidenceError
from evidence_tool.warehouse.connection import Connection
from evidence_tool.warehouse.failures import Failure


class _Column(Struct, gc=False):
    data_type: str | None = None


class _Config(Struct):
    grants: dict[str, Any] | None = None
    file_format: Any = None


class Table(Struct):
    """A manifest's node, as far as SQL needs it."""

    name: str = ""
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    relation_name: str | None = None  # SQL, which for an external source may hold a secret
    columns: dict[str, _Column] | None = None
    config: _Config = field(default_factory=_Config)

    @property
    def table_name(self) -> str:
        return self.alias or self.identifier or self.name

    @property
    def relation(self) -> str:
        """Spelled as `Asset.relation` is."""
        return ".".join(filter(None, (self.database, self.schema, self.table_name)))

    def for_macros(self) -> dict[str, Any]:
        typed = {name: column for name, column in (self.columns or {}).items() if column.data_type}
        return {"name": self.name, "sql": self.relation_name, "declared": typed}


class Macro(Struct, gc=False):
    name: str = ""
    package_name: str = ""
    macro_sql: str = ""


class _Header(Struct):
    project_name: str | None = None
    adapter_type: str | None = None


class Catalog(Struct):
    """The parts of a manifest that this package reads."""

    metadata: _Header = field(default_factory=_Header)
    nodes: dict[str, Table] = {}
    sources: dict[str, Table] = {}
    macros: dict[str, Macro] = {}
    parse_failure: Failure | None = None

    def find(self, asset_id: str, relation: str | None) -> Table | Failure:
        """The asset's table, if it is the one that the caller has on record."""
        table = self.nodes.get(asset_id) or self.sources.get(asset_id)
        if relation is None:
            return Failure("no_relation")
        if table is None or asset_id.partition(".")[0] not in ASSET_KINDS:
            return self.parse_failure or Failure("unknown_asset")
        if not table.relation_name:
            return self.parse_failure or Failure("no_relation")
        return table if table.relation == relation else self.parse_failure or Failure("other_relation")


def read_catalog(target_dir: Path) -> Catalog:
    return decode_file(target_dir / MANIFEST, Catalog)[0]


def find_catalog(connection: Connection, relations: Mapping[str, str | None]) -> Catalog:
    """The last run's manifest. If it lacks one of these relations, dbt is started to parse the project."""
    try:
        catalog = read_catalog(connection.target_dir)
    except EvidenceError:
        catalog = Catalog()
    wanted = [(asset_id, relation) for asset_id, relation in relations.items() if relation]
    if all(isinstance(catalog.find(*asset), Table) for asset in wanted):
        return catalog
    with tempfile.TemporaryDirectory(prefix="evidence_tool-") as scratch:
        output = connection.start(["parse"], connection.project_dir, Path(scratch))
        try:
            return read_catalog(Path(scratch) / "target")
        except EvidenceError:
            catalog.parse_failure = connection.stopped(output)
            return catalog
