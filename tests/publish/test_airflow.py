"""Airflow's awkward cases, against a stand-in."""

import pytest

from tests.publish.shop import DAY, NEXT, THIRD
from tests.publish.stand_ins import HANG_UP, Airflow

LOGIN = {"username_env": "AIRFLOW_USER", "password_env": "AIRFLOW_PASSWORD"}


@pytest.fixture
def airflow(shop, server, monkeypatch):
    monkeypatch.setenv("AIRFLOW_USER", "op")
    monkeypatch.setenv("AIRFLOW_PASSWORD", "hunter2")
    shop.target("airflow", server.url, **LOGIN)
    server.answer = airflow = Airflow()
    for name in ("one", "two", "orders_old"):  # so that ours is not on the first page
        airflow.asset(name)
    return airflow


def test_only_a_readiness_starts_each_kind_of_dag(shop, airflow):
    airflow.dag("by_day", "orders", partitioned=True)
    airflow.dag("plain", "orders")
    shop.fail(DAY)
    shop.build(NEXT)
    assert shop.publish().sent == 1
    airflow.schedule()
    assert airflow.runs == [("by_day", NEXT), ("plain", NEXT)]
    assert airflow.events[0]["extra"]["downstream_decision"] == "release"


def test_a_burst_goes_out_at_the_schedulers_pace(shop, airflow):
    airflow.dag("plain", "orders")
    shop.clock.on_sleep = airflow.schedule
    shop.build(f"{DAY}..{THIRD}")
    assert shop.publish().up_to_date
    airflow.schedule()
    assert airflow.runs == [("plain", DAY), ("plain", NEXT), ("plain", THIRD)]


def test_a_stalled_scheduler_is_waited_for_once_and_loses_nothing(shop, airflow):
    airflow.dag("plain", "orders")
    airflow.dag("by_day", "orders", partitioned=True)
    shop.build(f"{DAY}..{THIRD}")
    began = shop.clock.now()
    outcome = shop.publish(drop_refused=True)
    assert (outcome.up_to_date, [unsent.fate for unsent in outcome.unsent]) == (False, ["busy", "busy"])
    assert (shop.clock.now() - began).total_seconds() == 30
    shop.clock.on_sleep = airflow.schedule
    assert shop.publish().up_to_date
    airflow.schedule()
    assert airflow.runs == [(dag, day) for dag in ("by_day", "plain") for day in (DAY, NEXT, THIRD)]


def test_a_dag_that_waits_for_another_asset_holds_nothing_up(shop, airflow):
    airflow.dag("both", "orders", "monthly")
    shop.build(f"{DAY}..{NEXT}")
    assert shop.publish().sent == 2


@pytest.mark.parametrize("retries", [0, 1])
def test_an_event_whose_answer_was_lost_is_not_repeated(shop, server, airflow, retries):
    airflow.dag("by_day", "orders", partitioned=True)
    shop.target("airflow", server.url, retries=retries, **LOGIN)
    shop.build(f"{DAY}..{THIRD}")

    def lose_the_last_answer(request):
        answer = airflow(request)
        return HANG_UP if THIRD.encode() in request.body else answer

    server.answer = lose_the_last_answer
    assert shop.publish().up_to_date == bool(retries)
    assert shop.publish().up_to_date
    assert airflow.runs == [("by_day", DAY), ("by_day", NEXT), ("by_day", THIRD)]


@pytest.mark.parametrize("starts", ["in the wait", "before the queue is read"])
def test_a_lost_answer_is_not_repeated_while_its_run_hides_the_event(shop, server, airflow, starts):
    airflow.dag("by_day", "orders", partitioned=True)
    shop.build()

    def answer(request):
        if request.path.endswith("dagRuns"):
            if starts == "in the wait":
                shop.clock.on_sleep = airflow.unstarted.clear
            else:
                airflow.unstarted.clear()
        answered = airflow(request)
        if DAY.encode() not in request.body:
            return answered
        airflow.unstarted[0] = "queued"
        return HANG_UP

    server.answer = answer
    assert shop.publish().up_to_date
    assert airflow.runs == [("by_day", DAY)]


def test_events_are_read_around_one_whose_run_never_started(shop, server, airflow):
    airflow.dag("by_day", "orders", partitioned=True)
    shop.build(DAY)
    shop.publish()
    airflow.unstarted[0] = "failed"
    shop.build(NEXT)

    def lose_the_answer(request):
        answer = airflow(request)
        return HANG_UP if NEXT.encode() in request.body else answer

    server.answer = lose_the_answer
    assert shop.publish().up_to_date
    assert airflow.runs == [("by_day", DAY), ("by_day", NEXT)]


def test_an_unknown_asset_is_passed_over_aloud(shop, airflow, tool):
    shop.build()
    assert "Passed over, as it has no such asset: orders" in tool("publish").stdout
    assert airflow.events == []


@pytest.mark.parametrize("settings", [{"datasets": "orders"}, {"names": {"orders": "x-dbt://orders"}}])
def test_an_unknown_asset_that_was_asked_for_is_kept_until_airflow_has_it(shop, server, airflow, settings):
    shop.target("airflow", server.url, **settings, **LOGIN)
    shop.build()
    assert "Airflow has no asset" in shop.publish().unsent[0].reason
    airflow.dag("by_day", "orders", partitioned=True)
    shop.publish()
    assert airflow.runs == [("by_day", DAY)]


def test_a_namesake_does_not_start_anothers_dag(shop, server, airflow):
    airflow.dag("by_day", "orders", partitioned=True)
    shop.fail(DAY)
    shop.produce("crm/orders", DAY)
    assert "could be crm/orders, model.shop.orders" in shop.publish().unsent[0].reason
    shop.target("airflow", server.url, names={"model.shop.orders": "orders"}, **LOGIN)
    assert (shop.publish().unknown, airflow.events) == (["crm/orders"], [])


def test_an_event_is_kept_while_its_dag_is_paused(shop, airflow):
    airflow.dag("by_day", "orders", partitioned=True, paused=True)
    airflow.dag("deleted", "orders")
    del airflow.dags["deleted"]
    shop.build()
    assert "Unpause by_day" in shop.publish().unsent[0].reason
    airflow.dags["by_day"]["is_paused"] = False
    shop.publish()
    assert airflow.runs == [("by_day", DAY)]


@pytest.mark.parametrize(
    ("partition", "words"), [(None, "by_day needs one"), ("k=" + "v" * 250, "up to 250")]
)
def test_what_cannot_start_a_partitioned_dag_is_refused(shop, airflow, partition, words):
    airflow.dag("by_day", "orders", partitioned=True)
    shop.build(partition)
    assert words in shop.publish().unsent[0].reason
    assert airflow.events == []


@pytest.mark.parametrize("hidden", [{"plain"}, {"by_day"}, {"plain", "by_day"}])
def test_dags_that_the_user_cannot_read_are_started_too(shop, airflow, recwarn, hidden):
    airflow.dag("by_day", "orders", partitioned=True)
    airflow.dag("plain", "orders")
    airflow.version, airflow.hidden = "3.4.0", hidden
    shop.build()
    assert shop.publish().up_to_date
    airflow.schedule()
    assert airflow.runs == [("by_day", DAY), ("plain", DAY)]
    assert any("may have started nothing" in str(warning.message) for warning in recwarn) == (
        len(hidden) == 2
    )


@pytest.mark.parametrize("version", ["3.1.8", None])
def test_an_airflow_without_partitions_gets_an_event_without_a_key(shop, airflow, tool, version):
    airflow.asset("orders")
    airflow.version, airflow.takes_keys = version, False
    shop.build(f"{DAY}..{NEXT}")
    assert tool("publish").stderr.count("lists no DAG on `orders`") == 1
    assert [event["extra"]["partition_key"] for event in airflow.events] == [DAY, NEXT]


@pytest.mark.parametrize(
    ("partition", "other", "words"),
    [
        (DAY, {"is_paused": True}, "Paused, and so not started .*: other"),
        (DAY, {"scheduling_state": "draining"}, "Paused, and so not started .*: other"),
        (None, {"timetable_partitioned": True}, "no partition, which does not start other"),
    ],
)
def test_a_dag_that_misses_an_event_is_named(shop, airflow, partition, other, words):
    airflow.dag("plain", "orders")
    airflow.dag("other", "orders")
    airflow.dags["other"] |= other
    shop.build(partition)
    with pytest.warns(RuntimeWarning, match=words):
        assert shop.publish().sent == 1


def test_a_token_serves_in_place_of_a_login(shop, server, airflow, monkeypatch):
    airflow.dag("plain", "orders")
    shop.build(None)
    monkeypatch.setenv("AIRFLOW_PASSWORD", "wrong")
    assert shop.publish().error == "It answered 401 Unauthorized. Check its credentials and their role."
    monkeypatch.setenv("AIRFLOW_TOKEN", "jwt")
    shop.target("airflow", server.url, token_env="AIRFLOW_TOKEN")
    shop.publish()
    airflow.schedule()
    assert airflow.runs == [("plain", "unpartitioned")]
