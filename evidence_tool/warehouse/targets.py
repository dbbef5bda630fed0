"""The tables that promotion writes, and the rules on them that need no warehouse."""

import hashlib
import re
import secrets
import time
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from evidence_tool.warehouse.failures import Failure
from evidence_tool.warehouse.tables import Catalog, Table

STATUS_TABLE = "evidence_status"

# dbt puts a name between quotes as it is, in identifiers and in strings, so these could end it.
_UNSAFE = re.compile(r"""["'`\\$;]|^\s|\s$""")
_QUOTES = ('"', "`")


class Target(Struct, frozen=True):
    """A promoted table or a status table."""

    database: str | None  # None for the default one of the dbt profile
    schema: str
    identifier: str
    quoted: tuple[str, ...] = ()  # the parts that must keep their letter case

    @property
    def relation(self) -> str:
        """Spelled as `Asset.relation` is."""
        return ".".join(filter(None, (self.database, self.schema, self.identifier)))


def target_of(table: Table, schema: str) -> Target:
    """The table of the same name and database, in that schema."""
    sql = table.relation_name or ""
    quoted = {"database": sql.startswith(_QUOTES), "identifier": sql.endswith(_QUOTES)}
    return Target(table.database, schema, table.table_name, tuple(part for part in quoted if quoted[part]))


def refusals(catalog: Catalog, targets: Sequence[Target]) -> list[Failure | None]:
    """Why each may not be written, if so. Letter case is ignored, as most warehouses ignore it."""
    databases: dict[tuple[str, str], set[str]] = {}
    for table in (*catalog.nodes.values(), *catalog.sources.values()):
        if table.relation_name:
            place = ((table.schema or "").lower(), table.table_name.lower())
            databases.setdefault(place, set()).add((table.database or "").lower())
    uses = Counter(target.relation.lower() for target in targets)

    def refusal(target: Target) -> Failure | None:
        names = (target.database or "default", target.schema, target.identifier)
        if "." in target.schema or any(
            not name or not name.isprintable() or _UNSAFE.search(name) for name in names
        ):
            return Failure("unusable_name", target.relation)
        known = databases.get((target.schema.lower(), target.identifier.lower()), set())
        if known and (target.database is None or known & {"", target.database.lower()}):
            return Failure("target_in_project", target.relation)
        return Failure("target_shared", target.relation) if uses[target.relation.lower()] > 1 else None

    return [refusal(target) for target in targets]


def owner(kind: str, name: str) -> str:
    """A word for the copy's comment, which is safe in any SQL."""
    return f"{kind}={hashlib.sha256(name.encode()).hexdigest()[:16]}"


def new_batch() -> str:
    """A name for what one job writes. It starts with the time, so that what a killed job left can be told."""
    return f"{int(time.time())}_{secrets.token_hex(4)}"
