"""What people are told, against a stand-in that enforces Slack's limits."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evidence_tool as tool
from evidence_tool.publish.bulletins import Bulletin
from evidence_tool.publish.publishing import publish
from evidence_tool.publish.slack import message
from tests.publish.shop import DAY, NEXT, THIRD
from tests.publish.stand_ins import Request, Slack
from tests.support.fixtures import HandClock, configure
from tests.support.team import Team

FAILS = {"orders:row_count": "fail", "revenue": "skipped", "revenue:row_count": "skipped"}


class Chat(Team):
    def __init__(self, workspace, artifacts, server):
        super().__init__(workspace, artifacts)
        self.server, self.slack = server, Slack(workspace.clock)
        server.answer = self.slack
        self.target()

    def target(self, config=(), **settings):
        own = {"type": "slack", "url": f"{self.server.url}/all", **settings}
        configure(self.workspace, publish={"it": own}, **dict(config))

    def publish(self, **options):
        self.workspace.clock.advance(seconds=1)
        (outcome,) = publish(self.workspace, **options)
        return outcome

    def news(self):
        """The titles of what one more `publish` sends."""
        told, outcome = len(self.slack.messages), self.publish()
        assert (outcome.up_to_date, outcome.unsent, outcome.sent) == (
            True,
            [],
            len(self.slack.messages) - told,
        )
        return self.slack.titles()[told:]

    @property
    def last(self):
        return self.slack.messages[-1][1]


@pytest.fixture
def chat(local_workspace, artifacts, server):
    return Chat(local_workspace, artifacts, server)


def test_one_message_for_a_root_cause_and_one_when_it_recovers(workspace, artifacts, server):
    chat = Chat(workspace, artifacts, server)
    chat.build(DAY)
    assert chat.news() == []
    chat.build(f"{NEXT}..{THIRD}", FAILS)
    assert chat.news() == [f"orders at {NEXT}..{THIRD}: failed"]
    _, finding, *facts, commands = chat.last
    assert finding == "orders:row_count: 4 rows (at least 10, warns under 15)"
    assert facts == ["Owner\nsales", "Also blocked\nrevenue", "Metrics\nnet", "Exposures\nboard"]
    assert f"evidence_tool build --partition {NEXT}..{THIRD}" in commands
    assert "--select orders revenue" in commands

    chat.build(NEXT, FAILS)
    tool.waive(workspace, "orders", NEXT, by="ana", reason="a holiday")
    chat.build(THIRD)
    assert chat.news() == []
    chat.build(NEXT)
    assert chat.news() == [f"orders at {NEXT}..{THIRD}: recovered"]
    chat.build(NEXT, FAILS)
    assert chat.news() == [f"orders at {NEXT}: failed"]
    chat.build(NEXT, {"revenue": None, "revenue:row_count": None})
    assert chat.news() == [f"orders at {NEXT}: recovered, but not 1 descendant"]
    chat.build(NEXT)
    assert chat.news() == []


def test_two_incidents_are_two_messages_and_a_symptom_is_none(chat):
    statuses = dict.fromkeys(
        ["orders:row_count", "orders:unique", "revenue:row_count", "people:row_count"], "fail"
    )
    chat.build(DAY, statuses)
    assert sorted(chat.news()) == [f"orders at {DAY}: failed", f"people at {DAY}: failed"]
    assert [request.json["blocks"][1]["text"]["text"].count("\n") for request in chat.server.requests] == [
        1,
        0,
    ]
    chat.build(DAY, {"revenue:row_count": "fail", "people:row_count": "fail"})
    assert chat.news() == [f"orders at {DAY}: recovered, but not 1 descendant", f"revenue at {DAY}: failed"]


def test_other_checks_on_other_days_are_other_incidents(chat):
    chat.build(DAY)
    chat.build(NEXT, FAILS)
    tool.recall(chat.workspace, "orders", DAY, by="ana", reason="wrong")
    assert sorted(chat.news()) == [f"orders at {DAY}: recalled", f"orders at {NEXT}: failed"]
    chat.build(NEXT)
    assert chat.news() == [f"orders at {NEXT}: recovered"]


def test_a_whole_table_check_that_fails_night_after_night_is_one_incident(chat):
    chat.build(DAY)
    for day, expected in ((NEXT, 1), (THIRD, 0)):
        chat.build(day, {"orders:unique": "fail"})
        assert len(chat.news()) == expected
    chat.build(f"{NEXT}..{THIRD}")
    assert chat.news() == [f"orders at {NEXT}..{THIRD}: recovered"]


@pytest.mark.parametrize(
    ("statuses", "effects"),
    [
        ({"staged:unique": "fail"}, {}),
        ({"staged": "error", "staged:unique": "skipped", "mart": "skipped", "mart:unique": "skipped"}, {}),
        ({"staged:unique": "warn"}, {"check_warned": "fail"}),
        ({"staged": "warn"}, {"build_warned": "fail"}),
    ],
)
def test_a_bad_night_of_tables_that_are_rebuilt_whole(chat, statuses, effects):
    chat.artifacts.model("staged").model("mart", ["staged"]).model("shown", ["mart"], materialized="view")
    chat.target({"policy": [{"effects": effects}]})
    titles = []
    for day, night in ((DAY, {}), (NEXT, statuses), (THIRD, {})):
        chat.build(day, night)
        titles.append([(title.split()[0], title.split(": ")[1]) for title in chat.news()])
    assert titles == [[], [("staged", "failed")], [("staged", "recovered")]]


def test_a_recall_is_told_once_and_its_recovery_names_what_is_still_blocked(chat):
    chat.build(DAY)
    for expected in ([f"orders at {DAY}: recalled"], []):
        tool.recall(chat.workspace, "orders", DAY, by="ana", reason="prices were in cents")
        assert chat.news() == expected
    assert chat.last[1] == "recalled by ana: prices were in cents"
    chat.build(DAY, {"revenue": None}, how="run")
    assert not any("recovered" in title for title in chat.news())  # it has not been tested
    chat.build(DAY, {"revenue:row_count": None}, how="check")
    assert f"orders at {DAY}: recovered, but not 1 descendant" in chat.news()
    texts = next(texts for _, texts in chat.slack.messages if "but not" in texts[0])
    assert {"Still blocked\nrevenue", "Exposures still affected\nboard"} <= set(texts)
    chat.build(DAY, {"orders": None, "orders:unique": None, "orders:row_count": None})
    assert not any("failed" in title or "recalled" in title for title in chat.news())


def test_what_was_fixed_before_publish_is_told_only_if_something_is_still_blocked(chat):
    chat.build(DAY, FAILS)
    chat.build(DAY)
    assert chat.news() == []
    tool.recall(chat.workspace, "orders", DAY, by="ana", reason="wrong")
    chat.workspace.clock.advance(seconds=1)
    chat.build(DAY, {"revenue": None, "revenue:row_count": None})
    assert chat.news() == [f"orders at {DAY}: recalled, and fixed since"]
    chat.build(DAY)
    assert chat.news() == [f"revenue at {DAY}: recovered"]


def test_blocks_with_no_failure_are_one_message_for_each_reason(chat):
    chat.build(DAY)
    chat.build(NEXT, how="run")
    tool.skip(chat.workspace, "people", DAY, "a holiday")
    assert sorted(chat.news()) == [
        f"orders, people, revenue at {NEXT}: blocked by checks_not_run",
        f"people at {DAY}: held back",
    ]
    chat.build(NEXT, how="check")
    assert chat.news() == [f"orders, people, revenue at {NEXT}: recovered"]


def test_expiries_are_told_only_on_request_and_late_consumers_once(chat):
    consumers = {"export": {"needs": "orders", "command": ["true"], "deadline": "6h"}}
    config = {"policy": [{"match": {"name": "people"}, "ttl": "1h"}], "consumers": consumers}
    for day, chosen, expected in (
        (DAY, {}, []),
        (NEXT, {"events": "expired"}, [f"people at {NEXT}: expired"]),
    ):
        chat.target(config, **chosen)
        chat.build(day)
        chat.workspace.clock.advance(hours=2)
        assert chat.news() == expected
    chat.target(config)
    tool.dispatch(chat.workspace, partition=THIRD)
    assert (chat.news(), chat.news()) == ([f"export at {THIRD}: late"], [])


def test_a_root_outside_the_chosen_datasets_is_named(chat):
    chat.target(datasets="revenue")
    chat.build(DAY, FAILS | {"people:row_count": "fail"})
    assert chat.news() == [f"orders at {DAY}: failed"]
    assert "4 rows" in chat.last[1]


def test_routes_go_by_owner_or_tag_and_one_that_fails_holds_up_no_other(chat, monkeypatch):
    for name in ("SALES", "HR"):
        monkeypatch.setenv(name, f"{chat.server.url}/{name}")
    chat.target(routes=[{"owner": "Sal*", "url_env": "SALES"}, {"tag": ["hr"], "url_env": "HR"}])
    chat.build(DAY, FAILS | {"people:row_count": "fail"})
    tool.fail(chat.workspace, "clicks", DAY, "cut short")
    chat.server.answer = lambda request: (
        (410, b"channel_is_archived") if "HR" in request.path else chat.slack(request)
    )
    for sent in (2, 0):
        outcome = chat.publish()
        assert (outcome.up_to_date, outcome.sent, outcome.error[:20]) == (False, sent, "$HR: It answered 410")
    chat.server.answer = chat.slack
    assert len(chat.news()) == 1
    told = {path: texts[0].split()[0] for path, texts in chat.slack.messages}
    assert told == {"/SALES": "orders", "/HR": "people", "/all": "default/clicks"}
    chat.target(routes=[{"url_env": "HR"}])
    with pytest.raises(tool.EvidenceError, match="needs an `owner` or a `tag`"):
        chat.publish()


def test_a_burst_keeps_slacks_pace_and_obeys_retry_after(chat):
    for number in range(4):
        tool.fail(chat.workspace, f"feed_{number}", DAY)
    answers, began = iter([(429, b"rate_limited", {"Retry-After": "7"})]), chat.workspace.clock.now()
    chat.server.answer = lambda request: next(answers, None) or chat.slack(request)
    assert (len(chat.news()), len(chat.server.requests)) == (4, 5)
    assert (chat.workspace.clock.now() - began).total_seconds() == 1 + 7 + 3


def test_a_recovery_that_no_longer_holds_is_not_sent(chat):
    chat.build(DAY, FAILS)
    chat.news()
    chat.build(DAY)
    clock = chat.workspace.clock

    def fail_again():
        clock.on_sleep = lambda: None
        chat.server.answer = chat.slack
        chat.build(DAY, FAILS)

    chat.server.answer, clock.on_sleep = lambda _: 503, fail_again
    assert (chat.publish().sent, chat.news()) == (0, [])
    chat.build(DAY)
    assert chat.news() == [f"orders at {DAY}: recovered"]


def test_a_refused_message_is_kept_until_it_is_dropped(chat):
    chat.build(DAY, FAILS)
    chat.server.answer = lambda _: (400, b"invalid_payload")
    outcomes = [chat.publish(), chat.publish(drop_refused=True), chat.publish()]
    assert [[unsent.fate for unsent in outcome.unsent] for outcome in outcomes] == [
        ["refused"],
        ["dropped"],
        [],
    ]
    assert [outcome.up_to_date for outcome in outcomes] == [False, True, True]


def test_a_name_that_slack_would_obey_stays_text(chat):
    name, reason = "<!channel> *a* & `b`", "<@U123> <https://example.com|here> @here " + "&" * 5000
    tool.register(chat.workspace, "feeds/" + name, owner="<!here>")
    tool.fail(chat.workspace, "feeds/" + name, DAY, reason)
    assert chat.news() == [f"feeds/{name} at {DAY}: failed"]
    assert chat.last[1].startswith(f"the producer failed: {reason[:50]}") and "Owner\n<!here>" in chat.last


TEXTS = st.builds(
    lambda text, times: text * times, st.text("<>&`*\n\x00😀a ", min_size=1), st.sampled_from([1, 40, 400])
)


@settings(max_examples=30)
@given(
    TEXTS,
    st.lists(TEXTS, max_size=15),
    st.lists(TEXTS, max_size=4),
    st.lists(st.lists(TEXTS, min_size=1, max_size=2), max_size=15),
)
def test_any_text_fits(title, findings, facts, commands):
    bulletin = Bulletin(
        title, findings, {f"Fact {number}": text for number, text in enumerate(facts)}, commands
    )
    request = Request(
        "POST", "/", {}, {"Content-Type": "application/json"}, json.dumps(message(bulletin)).encode()
    )
    assert Slack(HandClock())(request) == (200, b"ok")
