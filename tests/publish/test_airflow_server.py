"""Against a real API server and scheduler, which also run the DAGs of docs/publish.md."""

import json
import os
import subprocess
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from urllib3.exceptions import HTTPError

from evidence_tool.store import tables
from evidence_tool.store.workspace import Workspace
from tests.publish.manual import example
from tests.publish.processes import call, eventually, running
from tests.publish.shop import DAY, NEXT, THIRD, Shop
from tests.support.tools import BIN, env_bin, free_port

pytestmark = pytest.mark.integration

DAGS = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, PartitionedAssetTimetable

for dag_id, schedule in {
    "plain": [Asset("burst")],
    "by_day": PartitionedAssetTimetable(assets=Asset("burst")),
    "both": Asset("burst") & Asset("never"),
    "paused": [Asset("late")],
}.items():
    with DAG(dag_id, schedule=schedule, is_paused_upon_creation=dag_id == "paused"):
        EmptyOperator(task_id="work")

with DAG(
    "full",
    schedule=PartitionedAssetTimetable(assets=Asset("held")),
    max_active_runs=0,
    is_paused_upon_creation=False,
):
    EmptyOperator(task_id="work")
"""


class Airflow:
    def __init__(self, url, store):
        self.url, self.store = url, store
        login = {"username": "op", "password": "hunter2"}
        token = eventually("the API server", lambda: call("POST", f"{url}/auth/token", json=login))
        self._headers = {"Authorization": f"Bearer {token['access_token']}"}

    def call(self, method, path, **body):
        return call(method, f"{self.url}/api/v2/{path}", headers=self._headers, json=body or None)

    def events(self, name):
        """Airflow cannot list them while a run of theirs is queued."""
        path = f"assets/events?name_pattern={name}"
        return eventually(f"the events of {name}", lambda: self.call("GET", path))["asset_events"]

    def runs(self, dag_id, count, state=None):
        def look():
            runs = self.call("GET", f"dags/{dag_id}/dagRuns?order_by=id")["dag_runs"]
            return sum(state in (None, run["state"]) for run in runs) >= count and runs

        return eventually(f"{count} runs of {dag_id}", look)


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    home, programs, port = tmp_path_factory.mktemp("airflow"), env_bin("airflow"), free_port()
    url = f"http://127.0.0.1:{port}"
    (home / "dags").mkdir()
    for name, code in {
        "own": DAGS,
        "report": example('"daily_report"'),
        "sensor": example("@task.sensor"),
    }.items():
        (home / "dags" / f"{name}.py").write_text(code)
    (home / "simple_auth_manager_passwords.json.generated").write_text(json.dumps({"op": "hunter2"}))
    settings = {
        "API__HOST": "127.0.0.1",
        "API__PORT": str(port),
        "API__BASE_URL": url,
        "CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
        "CORE__LOAD_EXAMPLES": "False",
        "CORE__PARALLELISM": "1",
        "CORE__SIMPLE_AUTH_MANAGER_USERS": "op:op",
    }
    env = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    env |= {f"AIRFLOW__{name}": value for name, value in settings.items()}
    env |= {"AIRFLOW_HOME": str(home), "EVIDENCE_STORE": str(home / "store"), "no_proxy": "127.0.0.1"}
    env["PATH"] = os.pathsep.join([str(programs), str(BIN), env["PATH"]])
    for words in (["db", "migrate"], ["dags", "reserialize"]):
        subprocess.run([programs / "airflow", *words], env=env, cwd=home, check=True)
    with ExitStack() as stack:
        for words in (["api-server"], ["scheduler", "--skip-serve-logs"]):
            stack.enter_context(
                running([programs / "airflow", *words], home / f"{words[0]}.log", env=env, cwd=home)
            )
        airflow = Airflow(url, home / "store")
        # The scheduler makes assets active.
        eventually("the assets", lambda: airflow.call("GET", "assets")["total_entries"] == 5)
        yield airflow


@pytest.fixture
def shop_with(airflow, tmp_path, artifacts, monkeypatch):
    """Makes a shop with one more model, whose target is the real Airflow."""
    monkeypatch.setenv("AIRFLOW_USER", "op")
    monkeypatch.setenv("AIRFLOW_PASSWORD", "hunter2")

    def make(model, store=None, timeout="3m"):
        shop = Shop(Workspace(tmp_path, store=store), artifacts.model(model, tests=["row_count"]))
        login = {"username_env": "AIRFLOW_USER", "password_env": "AIRFLOW_PASSWORD"}
        shop.target("airflow", airflow.url, timeout=timeout, **login)
        return shop

    return make


def test_a_released_partition_starts_the_dag_and_opens_the_sensor_and_a_blocked_one_does_not(
    airflow, shop_with
):
    shop = shop_with("fct_orders", airflow.store)
    airflow.call("PATCH", "dags/daily_report", is_paused=False)
    shop.build(DAY, {"fct_orders:row_count": "fail"})
    shop.build(NEXT)
    outcome = shop.publish()
    assert (outcome.up_to_date, outcome.sent, outcome.unknown) == (True, 1, ["model.shop.orders"])
    assert [run["partition_key"] for run in airflow.runs("daily_report", 1, "success")] == [NEXT]
    (event,) = airflow.events("fct_orders")
    assert (event["extra"]["downstream_decision"], event["extra"]["output_row_count"]) == ("release", 20)

    for day in (DAY, NEXT):
        airflow.call("POST", "dags/finance_export/dagRuns", dag_run_id=day, logical_date=f"{day}T00:00:00Z")
    airflow.call("PATCH", "dags/finance_export", is_paused=False)
    for day, task, state in ((DAY, "released", "up_for_reschedule"), (NEXT, "export", "success")):
        path = f"dags/finance_export/dagRuns/{day}/taskInstances/{task}"
        eventually(f"{task} at {day}", lambda: airflow.call("GET", path)["state"] == state)  # noqa: B023


def test_a_burst_starts_a_run_for_each_partition_and_a_lost_cursor_repeats_none(airflow, shop_with):
    shop, days = shop_with("burst"), ["2026-04-13", "2026-04-14", DAY, NEXT, THIRD]
    shop.build(f"{days[0]}..{days[-1]}")
    assert shop.publish().up_to_date
    assert sorted(run["partition_key"] for run in airflow.runs("by_day", 5)) == days
    assert len(airflow.runs("plain", 5)) == 5
    started = [
        event["extra"]["partition_key"]
        for event in airflow.events("burst")
        if any(run["dag_id"] == "plain" and run["triggering"] for run in event["created_dagruns"])
    ]
    assert started == days

    with shop.workspace.ledger.write() as db:  # as a publisher leaves it that is killed before it saves
        db.execute(tables.cursors.delete())
        db.execute(tables.published.delete())
    assert shop.publish().up_to_date
    assert len(airflow.events("burst")) == 2 * len(days)


def test_an_event_is_kept_until_its_dag_is_unpaused(airflow, shop_with):
    shop = shop_with("late")
    shop.build()
    assert "Unpause paused" in shop.publish().unsent[0].reason
    airflow.call("PATCH", "dags/paused", is_paused=False)
    assert shop.publish().up_to_date
    assert len(airflow.runs("paused", 1)) == 1


def test_a_queued_run_is_waited_for_and_one_that_never_started_holds_nothing_up(airflow, shop_with):
    shop = shop_with("held", timeout="20s")
    shop.build(DAY)
    assert shop.publish().up_to_date
    (run,) = airflow.runs("full", 1, "queued")
    shop.build(NEXT)
    (unsent,) = shop.publish().unsent
    assert (unsent.fate, "full has a queued run" in unsent.reason) == ("busy", True)

    airflow.call("PATCH", f"dags/full/dagRuns/{quote(run['dag_run_id'], safe='')}", state="failed")
    with pytest.raises(HTTPError, match="500"):
        airflow.call("GET", "assets/events?name_pattern=held")
    assert shop.publish().up_to_date
    assert [run["partition_key"] for run in airflow.runs("full", 2)] == [DAY, NEXT]
