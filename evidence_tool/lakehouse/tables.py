"""Finds each asset's table in the catalog."""

import warnings
from typing import TYPE_CHECKING

from evidence_tool.artifacts.model import Asset, Project
from evidence_tool.config.settings import Lakehouse

if TYPE_CHECKING:
    from pyiceberg.catalog import Catalog

Identifier = tuple[str, ...]  # a table's namespace and name, as the catalog spells them


def find_tables(catalog: "Catalog", settings: Lakehouse, project: Project) -> dict[str, Identifier]:
    """By asset id. An asset whose table is in doubt is left out."""
    listing, assets = _Listing(catalog), project.assets
    databases = _catalog_databases(settings, project)
    named: dict[str, Identifier] = {}
    guessed: dict[str, Identifier] = {}
    for asset in assets.values():
        if name := settings.tables.get(asset.id) or settings.tables.get(asset.name) or asset.iceberg_table:
            if table := listing.find(name):
                named[asset.id] = table
        elif (not databases or _database(asset) in databases) and (table := listing.find(_own_name(asset))):
            guessed[asset.id] = table
    if not databases:
        # Drop a guess if the settings give that table to another relation.
        claimed = {table: assets[key].relation for key, table in named.items()}
        guessed = {
            key: table
            for key, table in guessed.items()
            if claimed.get(table, assets[key].relation) == assets[key].relation
        }
        if len(candidates := sorted({_database(assets[key]) for key in guessed} - {""})) > 1:
            warnings.warn(
                f"The Iceberg catalog `{settings.catalog}` could be any of dbt's {', '.join(candidates)}, "
                "so their tables get no snapshot. Say which in `lakehouse.databases`.",
                RuntimeWarning,
                stacklevel=2,
            )
            return named
    return named | guessed


def _catalog_databases(settings: Lakehouse, project: Project) -> set[str]:
    """What dbt calls the catalog, in lower case, with "" for the default. Empty where nothing says."""
    databases = {name.lower() for name in settings.databases}
    databases = databases or {settings.catalog.lower()}.intersection(map(_database, project.assets.values()))
    return databases | {""} if databases else set()


def _database(asset: Asset) -> str:
    return (asset.database or "").lower()


def _own_name(asset: Asset) -> str:
    return (asset.relation or "").removeprefix(f"{asset.database}." if asset.database else "")


class _Listing:
    """Engines fold names to one case or the other, while most catalogs keep them as written."""

    def __init__(self, catalog: "Catalog") -> None:
        self._catalog = catalog
        self._namespaces: dict[str, dict[str, list[Identifier]]] = {}  # tables by lower-case name

    def find(self, full_name: str) -> Identifier | None:
        namespace, _, name = full_name.rpartition(".")
        tables = self._tables_in(namespace).get(name.lower(), []) if namespace else []
        tables = [table for table in tables if table[-1] == name] or tables
        return tables[0] if len(tables) == 1 else None

    def _tables_in(self, namespace: str) -> dict[str, list[Identifier]]:
        if namespace not in self._namespaces:
            spellings = dict.fromkeys((namespace, namespace.lower(), namespace.upper()))
            found = next(filter(self._catalog.namespace_exists, spellings), None)
            by_name = self._namespaces[namespace] = {}
            for table in self._catalog.list_tables(found) if found else ():
                by_name.setdefault(table[-1].lower(), []).append(table)
        return self._namespaces[namespace]
