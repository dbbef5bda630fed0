"""Snapshot ids from a real SQLite catalog."""

import socket
import threading
from datetime import UTC, datetime, timedelta

import pyarrow
import pytest
from pyiceberg.catalog import load_catalog

from tests.support.fixtures import configure, files_in
from tests.support.ledger import record
from tests.support.verdicts import told

ROWS = pyarrow.table({"id": [1, 2]})
UNAVAILABLE = "skipped None lakehouse_not_available"


@pytest.fixture
def lake(local_workspace, tmp_path):
    warehouse = {"type": "sql", "warehouse": tmp_path.as_uri()}
    configure(
        local_workspace,
        lakehouse={
            "catalog": "lake",
            "properties": warehouse | {"uri": "sqlite:///lake.db"},
            "timeout": "5m",
        },
    )
    catalog = load_catalog("lake", uri=f"sqlite:///{tmp_path}/lake.db", **warehouse)
    for namespace in ("landing", "main"):
        catalog.create_namespace(namespace)
    return catalog


@pytest.fixture
def shop(artifacts):
    artifacts.source("raw", meta={"iceberg_table": "landing.orders"})
    return artifacts.model("staged", ["raw"]).model("orders", ["staged"])


def write(catalog, name):
    """Append to the table, and give the snapshot's id and a moment just after it."""
    table = catalog.create_table_if_not_exists(name, ROWS.schema)
    table.append(ROWS)
    snapshot = table.current_snapshot()
    return str(snapshot.snapshot_id), datetime.fromtimestamp(snapshot.timestamp_ms / 1000, UTC)


def test_the_snapshots_of_the_build_not_the_newest(local_workspace, lake, shop):
    source, _ = write(lake, "landing.orders")
    output, written = write(lake, "main.orders")
    built = shop.run(at=written)
    write(lake, "main.unrelated")  # time passes
    newer_source, _ = write(lake, "landing.orders")
    _, later = write(lake, "main.orders")

    records = record(local_workspace, built)
    orders, staged = records["orders"], records["staged"]
    assert (orders.source_snapshot_id, orders.output_snapshot_id, orders.lakehouse_snapshot_id) == (
        source,
        output,
        output,
    )
    assert (staged.source_snapshot_id, staged.output_snapshot_id, staged.lakehouse_snapshot_id) == (
        source,
        None,
        source,
    )
    assert records["lakehouse"].status == "passed"

    tested = record(local_workspace, shop.check(at=later + timedelta(seconds=1)))
    assert (tested["orders"].output_snapshot_id, tested["raw"].source_snapshot_id) == (output, newer_source)


def test_a_pinned_snapshot_wins(local_workspace, lake, shop):
    pinned, _ = write(lake, "landing.orders")
    _, written = write(lake, "landing.orders")
    shop.nodes["raw"]["config"]["meta"]["snapshot_id"] = int(pinned)
    assert record(local_workspace, shop.build(at=written))["staged"].source_snapshot_id == pinned


def test_an_empty_catalog(local_workspace, lake, shop):
    lake.create_table("landing.orders", ROWS.schema)
    with pytest.warns(RuntimeWarning, match="no snapshot"):
        records = record(local_workspace, shop.build())
    assert (
        told(records["lakehouse"]),
        records["orders"].status,
        records["orders"].lakehouse_snapshot_id,
    ) == (UNAVAILABLE, "passed", None)


def test_an_absent_catalog_is_not_created(local_workspace, shop):
    configure(
        local_workspace,
        lakehouse={"catalog": "lake", "properties": {"uri": "sqlite:///absent.db"}},
        policy=[{"require_dependencies": "lakehouse"}],
    )
    with pytest.warns(RuntimeWarning, match="cannot be read"):
        records = record(local_workspace, shop.build())
    assert (told(records["lakehouse"]), told(records["orders"])) == (
        UNAVAILABLE,
        "skipped block lakehouse_not_available",
    )
    assert not (local_workspace.project_dir / "absent.db").exists()


def test_a_catalog_that_never_answers(local_workspace, shop):
    threads = set(threading.enumerate())
    with socket.create_server(("127.0.0.1", 0)) as silent:
        properties = {"type": "rest", "uri": f"http://127.0.0.1:{silent.getsockname()[1]}", "token": "SECRET"}
        configure(local_workspace, lakehouse={"catalog": "lake", "properties": properties, "timeout": "0.3s"})
        with pytest.warns(RuntimeWarning, match="did not answer in 0.3 s"):
            assert told(record(local_workspace, shop.build())["lakehouse"]) == UNAVAILABLE
    for thread in set(threading.enumerate()) - threads:
        thread.join()
    assert not [body for body in files_in(local_workspace.store).values() if b"SECRET" in body]
