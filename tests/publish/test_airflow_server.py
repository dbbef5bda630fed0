"""Against the API server and scheduler of the oldest and the newest Airflow.

The newest also runs the DAGs of docs/publish.md and docs/service.md.
"""

import json
import os
import subprocess
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from urllib3.exceptions import HTTPError

from evidence_tool.datasets.recalls import recall
from evidence_tool.store import tables
from evidence_tool.store.workspace import Workspace
from tests.publish.manual import example
from tests.publish.processes import call, eventually, running
from tests.publish.shop import DAY, NEXT, THIRD, Shop
from tests.support.service import serving
from tests.support.tools import BIN, env_bin, free_port

pytestmark = pytest.mark.integration

DAGS = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset


def add(dag_id, schedule, paused=False, **settings):
    with DAG(dag_id, schedule=schedule, is_paused_upon_creation=paused, **settings):
        EmptyOperator(task_id="work")


add("plain", [Asset("burst")])
add("both", Asset("burst") & Asset("never"))
add("paused", [Asset("late")], paused=True)
add("deliver", [Asset("undone")])
add("undo", [Asset("undone.withdrawn")])
add("full", [Asset("held")], max_active_runs=0)
add("by_reference", [Asset.ref(name="referred")])
with DAG("producer"):
    EmptyOperator(task_id="work", outlets=[Asset("referred")])
"""
NEWER_DAGS = """
from airflow.sdk import PartitionedAssetTimetable, StartOfDayMapper

add("by_day", PartitionedAssetTimetable(assets=Asset("burst")))
add("hidden_plain", [Asset("private")])
add("hidden_by_day", PartitionedAssetTimetable(assets=Asset("private")))
add("mapped", PartitionedAssetTimetable(assets=Asset("timed"), default_partition_mapper=StartOfDayMapper()))
"""
AUTH_MANAGER = """
from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class Hiding(SimpleAuthManager):
    def get_authorized_dag_ids(self, *, user, **rest):
        dag_ids = super().get_authorized_dag_ids(user=user, **rest)
        return {dag_id for dag_id in dag_ids if user.username == "admin" or "hidden" not in dag_id}
"""


class Airflow:
    def __init__(self, url, store, is_newest):
        self.url, self.store, self.is_newest = url, store, is_newest
        login = {"username": "admin", "password": "hunter2"}
        token = eventually("the API server", lambda: call("POST", f"{url}/auth/token", json=login))
        self._headers = {"Authorization": f"Bearer {token['access_token']}"}

    def call(self, method, path, **body):
        return call(method, f"{self.url}/api/v2/{path}", headers=self._headers, json=body or None)

    def events(self, name):
        """Airflow 3.0 cannot list them while a run of theirs is queued."""
        alike = self.call("GET", f"assets?name_pattern={name}")["assets"]
        (asset,) = [asset for asset in alike if asset["name"] == name]
        path = f"assets/events?asset_id={asset['id']}&order_by=timestamp"
        return eventually(f"the events of {name}", lambda: self.call("GET", path))["asset_events"]

    def runs(self, dag_id, count, state=None):
        def look():
            runs = self.call("GET", f"dags/{dag_id}/dagRuns?order_by=id")["dag_runs"]
            return sum(state in (None, run["state"]) for run in runs) >= count and runs

        return eventually(f"{count} runs of {dag_id}", look)


OLDEST, NEWEST = "airflow30", "airflow"
newest_only = pytest.mark.parametrize("airflow", [NEWEST], indirect=True)


@pytest.fixture(scope="module", params=[NEWEST, OLDEST])
def airflow(request, tmp_path_factory):
    home, programs, port = tmp_path_factory.mktemp("airflow"), env_bin(request.param), free_port()
    url, is_newest = f"http://127.0.0.1:{port}", request.param == NEWEST
    files = {"dags/own.py": DAGS}
    if is_newest:
        files["dags/own.py"] += NEWER_DAGS
        files |= {"dags/report.py": example('"daily_report"'), "dags/sensor.py": example("@task.sensor")}
        files["dags/retract.py"] = example('"retract_report"')
        files["dags/http_sensor.py"] = example("@task.sensor", "service.md")
        files["config/hiding.py"] = AUTH_MANAGER
    files["simple_auth_manager_passwords.json.generated"] = json.dumps({"op": "hunter2", "admin": "hunter2"})
    for path, content in files.items():
        (home / path).parent.mkdir(exist_ok=True)
        (home / path).write_text(content)
    settings = {
        "API__HOST": "127.0.0.1",
        "API__PORT": str(port),
        "API__WORKERS": "1",
        "API__BASE_URL": url,
        "CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
        "CORE__LOAD_EXAMPLES": "False",
        "CORE__PARALLELISM": "1",
        "CORE__SIMPLE_AUTH_MANAGER_USERS": "op:op,admin:admin",
    }
    settings |= {"CORE__AUTH_MANAGER": "hiding.Hiding"} if is_newest else {}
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
        airflow = Airflow(url, home / "store", is_newest)
        count = 11 if is_newest else 7  # the scheduler makes assets active
        eventually("the assets", lambda: airflow.call("GET", "assets")["total_entries"] == count)
        yield airflow


@pytest.fixture
def shop_with(airflow, tmp_path, artifacts, monkeypatch):
    """Makes a shop with one more model, whose target is the real Airflow."""
    monkeypatch.setenv("AIRFLOW_PASSWORD", "hunter2")

    def make(model, store=None, timeout="3m", user="op"):
        monkeypatch.setenv("AIRFLOW_USER", user)
        shop = Shop(Workspace(tmp_path, store=store), artifacts.model(model, tests=["row_count"]))
        login = {"username_env": "AIRFLOW_USER", "password_env": "AIRFLOW_PASSWORD"}
        shop.target("airflow", airflow.url, timeout=timeout, **login)
        return shop

    return make


@newest_only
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
    event = airflow.events("fct_orders")[0]
    assert (event["extra"]["downstream_decision"], event["extra"]["output_row_count"]) == ("release", 20)

    with serving(shop.workspace) as api:
        for key, value in (("evidence_server", api.url), ("evidence_token", api.tokens["read"])):
            airflow.call("POST", "variables", key=key, value=value)
        for work in ("export", "upload"):  # the sensor that runs the command, and the one that uses HTTP
            dag = f"dags/finance_{work}"
            for day in (DAY, NEXT):
                airflow.call("POST", f"{dag}/dagRuns", dag_run_id=day, logical_date=f"{day}T00:00:00Z")
            airflow.call("PATCH", dag, is_paused=False)
            for day, task, state in ((DAY, "released", "up_for_reschedule"), (NEXT, work, "success")):
                path = f"{dag}/dagRuns/{day}/taskInstances/{task}"
                eventually(f"{task} at {day}", lambda: airflow.call("GET", path)["state"] == state)  # noqa: B023

    airflow.call("PATCH", "dags/retract_report", is_paused=False)
    recall(shop.workspace, "fct_orders", NEXT, reason="prices were in cents")
    assert shop.publish().sent == 1
    assert [run["partition_key"] for run in airflow.runs("retract_report", 1, "success")] == [NEXT]


def test_a_withdrawal_starts_the_companions_dag_and_the_return_starts_the_first_again(airflow, shop_with):
    shop = shop_with("undone")
    shop.build()
    for lift in (False, True):
        assert shop.publish().sent == 1
        recall(shop.workspace, "undone", DAY, by="ana", reason="prices were in cents", lift=lift)
    assert shop.publish().sent == 1
    assert (len(airflow.runs("deliver", 2)), len(airflow.runs("undo", 1))) == (2, 1)
    facts = airflow.events("undone.withdrawn")[0]["extra"]
    assert (facts["partition_key"], facts["withdrawn"], facts["reason_codes"]) == (DAY, True, ["recalled"])


def test_a_burst_starts_a_run_for_each_partition_and_a_lost_cursor_repeats_none(airflow, shop_with):
    shop, days = shop_with("burst"), ["2026-04-13", "2026-04-14", DAY, NEXT, THIRD]
    shop.build(f"{days[0]}..{days[-1]}")
    assert shop.publish().up_to_date
    if airflow.is_newest:
        assert sorted(run["partition_key"] for run in airflow.runs("by_day", 5)) == days
    assert len(airflow.runs("plain", 5)) == 5
    started = [
        event["extra"]["partition_key"]
        for event in airflow.events("burst")
        if any(run["dag_id"] == "plain" and run.get("triggering", True) for run in event["created_dagruns"])
    ]
    assert started == days

    with shop.workspace.ledger.write() as db:  # as a publisher leaves it that is killed before it saves
        db.execute(tables.cursors.delete())
        db.execute(tables.published.delete())
    assert shop.publish().up_to_date
    assert len(airflow.events("burst")) == len(days) * (2 if airflow.is_newest else 1)


def test_an_event_is_kept_until_its_dag_is_unpaused(airflow, shop_with):
    shop = shop_with("late")
    shop.build()
    assert "Unpause paused" in shop.publish().unsent[0].reason
    airflow.call("PATCH", "dags/paused", is_paused=False)
    assert shop.publish().up_to_date
    assert len(airflow.runs("paused", 1)) == 1


def test_a_dag_that_airflow_does_not_list_is_started(airflow, shop_with):
    shop = shop_with("referred")
    shop.build()
    with pytest.warns(RuntimeWarning, match="lists no DAG on `referred`"):
        assert shop.publish().up_to_date
    assert len(airflow.runs("by_reference", 1)) == 1


@newest_only
def test_dags_that_the_user_cannot_read_are_started(airflow, shop_with):
    shop = shop_with("private")
    shop.build()
    with pytest.warns(RuntimeWarning, match="lists no DAG on `private`"):
        assert shop.publish().up_to_date
    assert [run["partition_key"] for run in airflow.runs("hidden_by_day", 1)] == [DAY]
    assert len(airflow.runs("hidden_plain", 1)) == 1


@newest_only
def test_a_key_that_a_dag_cannot_map_is_reported(airflow, shop_with):
    shop = shop_with("timed", user="admin")
    shop.build()
    with pytest.warns(RuntimeWarning, match=f"did not start for {DAY}"):
        assert shop.publish().up_to_date


@pytest.mark.parametrize("airflow", [OLDEST], indirect=True)
def test_a_queued_run_is_waited_for_and_one_that_never_started_holds_nothing_up(airflow, shop_with):
    shop = shop_with("held", timeout="10s")
    shop.build(DAY)
    assert shop.publish().up_to_date
    (run,) = airflow.runs("full", 1, "queued")
    shop.build(NEXT)
    (unsent,) = shop.publish().unsent
    assert (unsent.fate, "full has a queued run" in unsent.reason) == ("busy", True)

    airflow.call("PATCH", f"dags/full/dagRuns/{quote(run['dag_run_id'], safe='')}", state="failed")
    with pytest.raises(HTTPError, match="500"):
        airflow.call("GET", "assets/events")
    assert shop.publish().up_to_date
    assert len(airflow.runs("full", 2)) == 2
