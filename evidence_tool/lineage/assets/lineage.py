"""The column lineage of a project, as plain data. It holds names only, and never SQL."""

from collections.abc import Collection, Iterable

from msgspec import Struct

UNLISTED = "*"  # as a column's name: those that an asset may have beyond the ones listed

ParentColumns = dict[str, list[str]]  # lower-case names, by the parent's unique_id


class ColumnLineage(Struct, frozen=True, omit_defaults=True, gc=False):
    value: ParentColumns = {}  # it is computed from these
    rows: ParentColumns = {}  # these choose the rows for this column alone, as a window's order does


class AssetLineage(Struct, frozen=True, omit_defaults=True):
    """A source, seed, model or snapshot; or `table.<name>`, a table that SQL names and dbt does not know."""

    checksum: str | None  # dbt's, of the file that was traced
    code_digest: str | None  # see `ProjectCode.code_digest`
    sql_digest: str | None  # see `AssetCode.sql_digest`
    parents: tuple[str, ...]  # a change in any parent's rows can change every column
    columns: dict[str, ColumnLineage]  # by lower-case name
    rows: ParentColumns  # these decide which rows it has, so they can change every column
    not_understood: str | None = None  # why. Then `rows` holds every column of every parent

    def listed(self, names: Iterable[str]) -> frozenset[str] | None:
        """The keys of `columns` for these names. None if one is unknown: assume that all are affected."""
        found = frozenset(name if name in self.columns else UNLISTED for name in map(str.lower, names))
        return found if found <= self.columns.keys() else None

    def reached_by(self, parent: str, columns: Collection[str]) -> frozenset[str] | None:
        """The columns that can change with these columns of a parent. None means all of them.

        Give `columns` as the parent's `listed` returns them.
        """
        changed = frozenset(columns)
        if (
            self.not_understood
            or parent not in self.parents
            or changed.intersection(self.rows.get(parent, ()))
        ):
            return None
        return frozenset(
            name
            for name, column in self.columns.items()
            if changed.intersection(column.value.get(parent, []) + column.rows.get(parent, []))
        )
