"""A withdrawn release reaches each kind of target, for the descendants too, and so does its return."""

import pytest

import evidence_tool as tool
from evidence_tool.publish.publishing import publish
from tests.publish.shop import DAY, webhook
from tests.publish.stand_ins import Airflow, Slack
from tests.support.fixtures import configure
from tests.support.team import Team

SKIP_REVENUE = {"revenue:row_count": None, "people:row_count": None, "feed:unique": None}


def recall(team, lift=False):
    tool.recall(team.workspace, "orders", DAY, by="ana", reason="prices were in cents", lift=lift)


STORIES = {
    "recalled and lifted": (recall, lambda team: recall(team, lift=True)),
    "recalled and rebuilt": (recall, lambda team: team.build(DAY)),
    "fails later": (
        lambda team: team.build(DAY, SKIP_REVENUE | {"orders:row_count": "fail"}, how="check"),
        lambda team: team.build(DAY),
    ),
}


@pytest.fixture
def team(local_workspace, artifacts):
    return Team(local_workspace, artifacts)


def sent(team):
    team.workspace.clock.advance(minutes=1)
    (outcome,) = publish(team.workspace)
    assert outcome.up_to_date, outcome
    return outcome


@pytest.fixture(params=STORIES)
def play(request, team):
    """Releases `revenue`, withdraws it by way of its parent, and returns it, with a `publish` after each."""

    def play(**target):
        configure(team.workspace, publish={"it": {"datasets": "revenue", **target}})
        outcomes = []
        for step in (lambda team: team.build(DAY), *STORIES[request.param]):
            step(team)
            outcomes.append(sent(team))
        assert sent(team).sent == 0
        return outcomes

    return play


def test_webhook(play, server):
    play(**webhook(server))
    told = [request.json for request in server.accepted]
    assert [(body["type"], body["data"].get("withdrawn"), body["data"].get("returned")) for body in told] == [
        ("dataset.ready", None, None),
        ("dataset.skipped", True, None),
        ("dataset.ready", None, True),
    ]
    assert [body["data"]["downstream_decision"] for body in told] == ["release", "block", "release"]
    assert "orders" in told[1]["data"]["reason"]
    assert len({body["data"]["idempotency_key"] for body in told}) == 3


def test_dagster(play, server):
    play(type="dagster", url=server.url)
    bodies = [request.json for request in server.accepted]
    results = [
        body["passed"] or body["severity"] for body in bodies if body.get("check_name") == "evidence_release"
    ]
    assert results == [True, "ERROR", True]
    assert len({body["data_version"] for body in bodies if "data_version" in body}) == 2


def test_openlineage(play, server):
    play(type="openlineage", url=server.url)
    endings = [request.json for request in server.accepted][1::2]
    assert [event["eventType"] for event in endings] == ["COMPLETE", "ABORT", "COMPLETE"]
    times = [event["eventTime"] for event in endings]  # by which a catalog picks the verdict that stands
    assert times == sorted(set(times)) and len({event["run"]["runId"] for event in endings}) == 3


def test_openlineage_hears_a_producer_withdraw_what_had_a_record(team, server):
    configure(
        team.workspace, publish={"it": {"type": "openlineage", "url": server.url, "datasets": "raw.feed"}}
    )
    team.build(DAY)
    for report in (tool.fail, tool.ready):
        sent(team)
        report(team.workspace, "raw.feed", DAY)
    sent(team)
    assert [request.json["eventType"] for request in server.accepted][1::2] == [
        "COMPLETE",
        "FAIL",
        "COMPLETE",
    ]


def test_slack(play, team, server):
    server.answer = slack = Slack(team.workspace.clock)
    play(type="slack", url=server.url)
    withdrawn, returned = slack.titles()
    assert withdrawn.startswith(f"orders at {DAY}: ") and returned == f"revenue at {DAY}: recovered"


@pytest.fixture
def airflow(server, monkeypatch):
    monkeypatch.setenv("AIRFLOW_TOKEN", "jwt")
    server.answer = airflow = Airflow()
    airflow.settings = {"type": "airflow", "url": server.url, "token_env": "AIRFLOW_TOKEN"}
    return airflow


@pytest.mark.parametrize("name", ["revenue", "marts/takings"])
def test_airflow_starts_the_dags_of_the_companion_asset(play, airflow, name):
    airflow.dag("report", name, partitioned=True)
    airflow.dag("retract", f"{name}.withdrawn", partitioned=True)
    play(**airflow.settings, names={} if name == "revenue" else {"revenue": name})
    assert airflow.runs == [("report", DAY), ("retract", DAY), ("report", DAY)]
    assert airflow.events[1]["extra"]["withdrawn"] and airflow.events[2]["extra"]["returned"]


def test_airflow_without_a_companion_says_that_nothing_heard_and_does_not_fail(play, airflow):
    airflow.dag("report", "revenue", partitioned=True)
    _, withdrawal, _ = play(**airflow.settings)
    (unsent,) = withdrawal.unsent
    assert (withdrawal.sent, unsent.fate, "`revenue.withdrawn`" in unsent.reason) == (0, "dropped", True)
    assert airflow.runs == [("report", DAY), ("report", DAY)]


def test_airflow_with_only_a_companion_hears_withdrawals_and_no_other_block(team, airflow):
    airflow.dag("retract", "orders.withdrawn", partitioned=True)
    configure(team.workspace, publish={"it": airflow.settings}, policy=[{"ttl": "1d"}])
    team.build(f"2026-04-14..{DAY}")
    team.build("2026-04-13", {"orders:row_count": "fail"})  # which was never released
    assert "model.shop.orders" in sent(team).unknown
    recall(team)
    team.workspace.clock.advance(days=2)
    assert sent(team).sent == 1
    assert airflow.runs == [("retract", DAY)]


def test_airflow_keeps_a_withdrawal_whose_dag_is_paused(team, airflow):
    airflow.dag("retract", "orders.withdrawn", partitioned=True, paused=True)
    configure(team.workspace, publish={"it": airflow.settings})
    team.build(DAY)
    recall(team)
    (outcome,) = publish(team.workspace)
    assert (outcome.up_to_date, [unsent.fate for unsent in outcome.unsent]) == (False, ["refused"])
    airflow.dags["retract"]["is_paused"] = False
    assert (sent(team).sent, airflow.runs) == (1, [("retract", DAY)])
