"""The datasets that the ledger knows, and the names that people call them by."""

import re
import warnings
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Connection, select

from evidence_tool.artifacts.model import Asset
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import did_you_mean, some
from evidence_tool.datasets.journal import Journal
from evidence_tool.store import tables
from evidence_tool.store.ledger import put_rows

EXTERNAL = "external"

_datasets = tables.datasets.c
_VERSION = re.compile(r"\.v\d[\w.]*$")


class Dataset(Struct, gc=False):
    id: str  # a dbt unique_id, or NAMESPACE/NAME
    name: str
    namespace: str
    kind: str = EXTERNAL
    owner: str | None = None
    description: str = ""
    relation: str | None = None
    has_build: bool = False
    partitioned: bool = True
    columns: dict[str, str | None] = {}
    parents: tuple[str, ...] = ()
    dagster_key: tuple[str, ...] = ()

    @classmethod
    def of(cls, asset: Asset, namespace: str, partitioned: bool) -> "Dataset":
        described = (asset.kind, asset.owner, asset.description, asset.relation, asset.has_build)
        nested = (asset.columns, asset.parents, asset.dagster_key)
        return cls(asset.id, asset.name, namespace, *described, partitioned, *nested)

    @property
    def selector(self) -> str:
        """What selects it in dbt."""
        return f"source:{self.name}" if self.kind == "source" else self.name


def _search_name(name: str) -> str:
    """What all of a dataset's names end in."""
    return re.split(r"[./]", _VERSION.sub("", name.casefold()))[-1]


def _dataset(row: Any) -> Dataset:
    dataset = Dataset(*row[:9])
    dataset.columns = msgspec.json.decode(row.columns)
    dataset.parents = tuple(msgspec.json.decode(row.parents))
    dataset.dagster_key = tuple(msgspec.json.decode(row.dagster_key))
    return dataset


def all_datasets(db: Connection) -> dict[str, Dataset]:
    return {row.id: _dataset(row) for row in db.execute(select(tables.datasets).order_by(_datasets.id))}


def find(db: Connection, name: str) -> Dataset | None:
    """The dataset with that id, else that name, else that name less its source or version."""
    name = name.strip()
    query = select(tables.datasets).where(
        (_datasets.id == name) | (_datasets.search_name == _search_name(name))
    )
    near = [_dataset(row) for row in db.execute(query)]
    folded = name.casefold()
    for found in (
        [one for one in near if one.id == name],
        [one for one in near if name in (one.name, f"{one.namespace}/{one.name}")],
        [
            one
            for one in near
            if folded in map(str.casefold, (one.id, one.name, f"{one.namespace}/{one.name}"))
        ],
        [one for one in near if one.kind != EXTERNAL and folded == _search_name(one.name)],
    ):
        if len(found) > 1:
            raise EvidenceError(
                f"`{name}` could be {some(sorted(one.id for one in found), 6)}. Name one of them."
            )
        if found:
            return found[0]
    return None


def require(db: Connection, name: str) -> Dataset:
    if dataset := find(db, name):
        return dataset
    raise EvidenceError(f"The ledger knows no dataset `{name}`.{hint_for(db, name)}")


def hint_for(db: Connection, unknown: str) -> str:
    names: list[str] = list(db.scalars(select(_datasets.name)))
    if not names:
        return " It is empty: check --store and --ledger."
    return did_you_mean(unknown, names) or " `evidence_tool dataset list` shows them."


def save(changes: Journal, datasets: Iterable[Dataset], as_of: str) -> None:
    """Add what is new and update what changed, unless a newer run has described it."""
    wanted = list(datasets)
    query = select(tables.datasets)
    if len(wanted) == 1:
        query = query.where(_datasets.id == wanted[0].id)
    known = {row.id: row for row in changes.db.execute(query)}
    rows, moved = [], []
    for dataset in wanted:
        fields = msgspec.structs.astuple(dataset)
        row = (*fields[:9], *map(_json, fields[9:]))
        old = known.get(dataset.id)
        if old is not None and old.described_at > as_of:
            continue
        if old is None:
            changes.note_dataset("CREATE", dataset.id, "registered")
        elif old[: len(row)] != row:
            changes.note_dataset("UPDATE", dataset.id, "its metadata changed")
            if dataset.kind != EXTERNAL and old.relation not in (None, dataset.relation):
                moved.append(f"{dataset.name} from {old.relation} to {dataset.relation}")
        rows.append((*row, as_of, _search_name(dataset.name)))
    put_rows(changes.db, tables.datasets, rows, replace=True)
    if moved:
        message = (
            f"The run moves {some(moved, 1)}. If it is of another dbt target, "
            "give each target its own --store."
        )
        warnings.warn(message, RuntimeWarning, stacklevel=2)


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
