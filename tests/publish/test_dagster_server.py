"""Against a real webserver, and against dagster-dbt's own asset keys."""

import json
import os
import subprocess
from textwrap import dedent

import pytest

from evidence_tool.artifacts.manifest import read_manifest
from evidence_tool.datasets.recalls import recall
from tests.publish.processes import call, eventually, running
from tests.publish.shop import DAY, NEXT, THIRD
from tests.support.tools import BIN, env_bin, free_port

pytestmark = pytest.mark.integration

READ_BACK = """
import json
import dagster as dg

instance, key = dg.DagsterInstance.get(), dg.AssetKey(["marts", "orders"])
facts = lambda event: {name: value.value for name, value in event.metadata.items()}
made = [entry.asset_materialization for entry in instance.fetch_materializations(key, 100).records]
history = instance.event_log_storage.get_asset_check_execution_history
checks = {
    name: [entry.evaluation for entry in reversed(history(dg.AssetCheckKey(key, name), 100))]
    for name in ("evidence_release", "orders:row_count")
}
print(json.dumps({
    "made": [[entry.partition, facts(entry)] for entry in made],
    **{name: [[entry.partition, entry.passed or entry.severity.value, facts(entry)] for entry in found]
       for name, found in checks.items()},
}))
"""
DEFAULT_KEYS = """
import json
from dagster_dbt import DagsterDbtTranslator

manifest = json.load(open("target/manifest.json"))
nodes = manifest["nodes"] | manifest["sources"]
print(json.dumps({name: DagsterDbtTranslator().get_asset_key(node).path for name, node in nodes.items()}))
"""
PROJECT = {
    "dbt_project.yml": "{name: keys, profile: keys, seeds: {+schema: lookups}}",
    "profiles.yml": "keys: {target: dev, outputs: {dev: {type: duckdb, path: ':memory:'}}}",
    "seeds/rates.csv": "id\n1\n",
    "models/plain.sql": "select 1",
    "models/aliased.sql": "{{ config(alias='other') }} select 1",
    "models/mart.sql": "{{ config(schema='marts') }} select 1",
    "models/listed.sql": "{{ config(meta={'dagster': {'asset_key': ['a', 'b']}}) }} select 1",
    "models/worded.sql": "{{ config(meta={'dagster': {'asset_key': 'a/b'}}) }} select 1",
    "models/grouped.sql": "{{ config(meta={'dagster': {'group': 'g'}}) }} select 1",
    "models/orders_v1.sql": "select 1",
    "models/orders_v2.sql": "{{ config(schema='marts') }} select 1",
    "models/all.yml": """
        models: [{name: orders, versions: [{v: 1, config: {alias: orders_old}}, {v: 2}]}]
        snapshots: [{name: past, relation: ref('plain'), config: {schema: history, unique_key: id,
                     strategy: check, check_cols: all}}]
        sources:
          - name: raw
            schema: landing
            tables:
              - {name: payments, identifier: pay}
              - {name: keyed, config: {meta: {dagster: {asset_key: [lake, keyed]}}}}
              - {name: older, meta: {dagster: {asset_key: [lake, older]}}}
    """,
}


def in_dagster(script, **options):
    python = env_bin("dagster") / "python"
    return json.loads(
        subprocess.run([python, "-c", script], stdout=subprocess.PIPE, check=True, **options).stdout
    )


@pytest.fixture
def dagster(tmp_path, monkeypatch):
    """The address of a webserver, whose storage is in $DAGSTER_HOME."""
    home, port = tmp_path / "dagster", free_port()
    home.mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}")
    monkeypatch.setenv("DAGSTER_HOME", str(home))
    command = [
        env_bin("dagster") / "dagster-webserver",
        "--empty-workspace",
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    with running(command, home / "webserver.log", cwd=home):
        eventually("the webserver", lambda: call("GET", f"http://127.0.0.1:{port}/server_info"))
        yield f"http://127.0.0.1:{port}"


def test_only_the_released_partition_is_materialized_and_a_recall_fails_its_check(shop, dagster):
    shop.artifacts.daily("orders", tests=["unique", "row_count"], schema="marts")
    shop.artifacts.source("payments")
    shop.target("dagster", dagster)
    shop.build(DAY)
    shop.fail(NEXT)
    shop.build(THIRD, {"orders:unique": None, "orders:row_count": None})
    assert [(outcome.up_to_date, outcome.sent) for outcome in (shop.publish(), shop.publish())] == [
        (True, 6),
        (True, 0),
    ]
    stored = in_dagster(READ_BACK)
    ((partition, facts),) = stored["made"]
    assert (partition, facts["downstream_decision"], facts["dagster/partition_row_count"]) == (
        DAY,
        "release",
        20,
    )
    assert [evaluation[:2] for evaluation in stored["evidence_release"]] == [
        [DAY, True],
        [NEXT, "ERROR"],
        [THIRD, "ERROR"],
    ]
    passed, failed, skipped = stored["orders:row_count"]
    assert [passed[:2], failed[:2], skipped[:2]] == [[DAY, True], [NEXT, "ERROR"], [THIRD, "WARN"]]
    assert (failed[2]["measurements"], skipped[2]["status"]) == ({"output_rows": 4}, "skipped")

    for lift in (False, True):
        recall(shop.workspace, "orders", DAY, by="ana", reason="prices were in cents", lift=lift)
        assert shop.publish().sent == 1
    stored = in_dagster(READ_BACK)
    withdrawn, returned = stored["evidence_release"][3:]
    assert [withdrawn[:2], returned[:2]] == [[None, "ERROR"], [None, True]]
    assert withdrawn[2]["partition_key"] == returned[2]["partition_key"] == DAY
    assert withdrawn[2]["withdrawn"] and withdrawn[2]["reason_codes"] == ["recalled"]
    assert [(key, facts.get("returned")) for key, facts in stored["made"]] == [(DAY, True), (DAY, None)]

    shop.build(NEXT)
    assert shop.publish().up_to_date
    assert NEXT in [key for key, _ in in_dagster(READ_BACK)["made"]]


def test_default_asset_keys_are_those_of_dagster_dbt(tmp_path):
    for name, text in PROJECT.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(dedent(text))
    subprocess.run(
        [BIN / "dbt", "parse"], cwd=tmp_path, env=os.environ | {"DBT_PROFILES_DIR": "."}, check=True
    )
    ours = {
        asset.id: list(asset.dagster_key)
        for asset in read_manifest(tmp_path / "target").project.assets.values()
    }
    assert ours == in_dagster(DEFAULT_KEYS, cwd=tmp_path)
    assert len(ours) == 13
