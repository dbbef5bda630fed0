"""Snapshot ids from a real SQLite catalog."""

import json
import socket
import threading
import time
from datetime import UTC, datetime, timedelta

import pyarrow
import pytest
from pyiceberg.catalog import load_catalog

from evidence_tool import Workspace
from tests.support.fixtures import configure, files_in
from tests.support.ledger import record
from tests.support.verdicts import told

ROWS = pyarrow.table({"id": [1, 2]})
UNAVAILABLE = "skipped None lakehouse_not_available"


@pytest.fixture
def local_workspace(tmp_path):
    """With the real clock, as the catalog has."""
    return Workspace(tmp_path)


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


def write(catalog, name, branch="main"):
    """Append to the table, and give the snapshot's id and a moment just after it."""
    table = catalog.create_table_if_not_exists(name, ROWS.schema)
    if branch != "main":
        table.manage_snapshots().create_branch(table.current_snapshot().snapshot_id, branch).commit()
    table.append(ROWS, branch=branch)
    snapshot = table.snapshot_by_name(branch)
    time.sleep(0.005)  # the fake build's nodes are a millisecond apart, and must end before the next write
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


def output_at(workspace, shop, moment):
    return record(workspace, shop.run(at=moment))["orders"].output_snapshot_id


def test_an_expired_snapshot_is_not_replaced_by_the_one_before(local_workspace, lake, shop):
    writes = [write(lake, "main.orders") for _ in range(4)]
    first, expired, third, last = (snapshot for snapshot, _ in writes)
    lake.load_table("main.orders").maintenance.expire_snapshots().by_id(int(expired)).commit()
    assert [output_at(local_workspace, shop, moment) for _, moment in writes] == [first, None, third, last]


def test_a_gap_that_old_metadata_no_longer_dates(local_workspace, lake, shop):
    lake.create_table("main.orders", ROWS.schema, properties={"write.metadata.previous-versions-max": "1"})
    writes = [write(lake, "main.orders") for _ in range(3)]
    lake.load_table("main.orders").maintenance.expire_snapshots().by_id(int(writes[1][0])).commit()
    assert [output_at(local_workspace, shop, moment) for _, moment in writes] == [None, None, writes[2][0]]


def test_a_rollback(local_workspace, lake, shop):
    (first, _), (second, written) = write(lake, "main.orders"), write(lake, "main.orders")
    lake.load_table("main.orders").manage_snapshots().rollback_to_snapshot(int(first)).commit()
    later = datetime.now(UTC)
    assert [output_at(local_workspace, shop, moment) for moment in (written, later)] == [second, first]


def test_a_write_to_a_branch_is_not_taken_for_main(local_workspace, lake, shop):
    source, _ = write(lake, "landing.orders")
    write(lake, "landing.orders", branch="audit")
    write(lake, "main.orders")
    staged, written = write(lake, "main.orders", branch="audit")
    orders = record(local_workspace, shop.run(at=written))["orders"]
    assert (orders.source_snapshot_id, orders.output_snapshot_id) == (source, None)

    lake.load_table("main.orders").manage_snapshots().set_current_snapshot(int(staged)).commit()
    later = datetime.now(UTC)
    assert [output_at(local_workspace, shop, moment) for moment in (written, later)] == [None, staged]


@pytest.mark.parametrize(
    ("database", "setting", "in_catalog"), [("LAKE", [], "orders"), ("a", ["b"], "twin"), ("a", [], None)]
)
def test_a_namesake_in_another_database(local_workspace, lake, shop, recwarn, database, setting, in_catalog):
    write(lake, "landing.orders")
    snapshot, written = write(lake, "main.orders")
    shop.model("twin").nodes["twin"].update(database="b", alias="orders")
    shop.nodes["orders"]["database"] = database
    if setting:
        properties = local_workspace.config.lakehouse.properties
        lakehouse = {"catalog": "lake", "properties": properties, "databases": setting, "timeout": "5m"}
        configure(local_workspace, lakehouse=lakehouse)
    records = record(local_workspace, shop.run(at=written))
    outputs = {name: records[name].output_snapshot_id for name in ("orders", "twin")}
    assert outputs == {name: snapshot if name == in_catalog else None for name in outputs}
    assert any("lakehouse.databases" in str(warning.message) for warning in recwarn) == (in_catalog is None)


def test_a_namesake_of_a_table_that_a_source_names(local_workspace, lake, shop):
    snapshot, written = write(lake, "landing.orders")
    shop.nodes["orders"]["schema"] = "landing"
    orders = record(local_workspace, shop.run(at=written))["orders"]
    assert (orders.source_snapshot_id, orders.output_snapshot_id) == (snapshot, None)


def test_names_in_upper_case(local_workspace, lake, shop):
    snapshot, written = write(lake, "main.orders")
    shop.nodes["orders"].update(schema="MAIN", alias="ORDERS")
    assert output_at(local_workspace, shop, written) == snapshot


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


def test_only_a_configured_lakehouse_is_said_to_be_missing(tool, shop, tmp_path):
    generate = ("generate", "--target-dir", shop.build())
    assert "not available" not in tool(*generate).stdout
    catalog = {"type": "sql", "uri": f"sqlite:///{tmp_path}/empty.db"}
    config = tmp_path / "lake.yml"
    config.write_text(json.dumps({"lakehouse": {"catalog": "lake", "properties": catalog}}))
    assert "Optional and not available: lakehouse." in tool(*generate, "--config", config).stdout
