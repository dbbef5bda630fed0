"""The command, and its settings."""

import json
import sys
from http import HTTPStatus

import pytest
import yaml

from evidence_tool.config.load import parse_config
from tests.publish.manual import example
from tests.publish.shop import DAY, NEXT, webhook
from tests.support.fixtures import configure


def test_it_says_what_is_left_behind_and_the_way_forward(shop, server, other_server, tool):
    configure(shop.workspace, publish={"ops": webhook(server), "audit": webhook(other_server)})
    shop.build(f"{DAY}..{NEXT}")
    server.answer = lambda request: 422 if DAY in request.json["data"].values() else 200
    assert tool("publish", status=1).stdout.splitlines() == [
        "ops: left behind, 1 message sent",
        f"  refused  ready  orders  {DAY}  It answered 422 {HTTPStatus(422).phrase}. Its log may say why.",
        "  Each publish tries refused messages again. To give them up: "
        "evidence_tool publish ops --drop-refused",
        "audit: up to date, 2 messages sent",
    ]
    (outcome,) = json.loads(tool("publish", "ops", "--drop-refused", "--json").stdout)
    assert (outcome["target"], outcome["up_to_date"], outcome["unsent"][0]["fate"]) == (
        "ops",
        True,
        "dropped",
    )


def test_an_empty_ledger_is_pointed_out_and_not_created(shop, server, tool):
    shop.target(**webhook(server))
    assert "is empty. Check --store" in tool("publish").stderr
    assert not shop.workspace.store.exists()


@pytest.mark.parametrize(
    ("datasets", "sent"),
    [
        ("orders", ["orders"]),
        (["FCT_*", "default/feed"], ["fct_sales", "feed"]),
        ("shop/*", ["fct_sales", "orders"]),
    ],
)
def test_datasets_narrows_a_target(shop, server, datasets, sent):
    shop.artifacts.model("fct_sales")
    shop.build()
    shop.produce("feed")
    shop.target(**webhook(server, datasets=datasets))
    shop.publish()
    assert sorted(request.json["data"]["name"] for request in server.accepted) == sorted(sent)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"retrys": 1}, "`publish.bad` has no setting `retrys`. Did you mean `retries`?"),
        ({"type": "dagster"}, "`publish.bad` has no setting `secret_env`"),
        ({"type": "prefect"}, "must be one of: airflow, dagster, openlineage, slack, webhook"),
        ({"type": None}, "'type' is a required property"),
        ({"secret_env": None}, "'secret_env' is a required property"),
        ({"secret_env": "NOT_SET"}, "`publish.bad`: `secret_env` names $NOT_SET, which is not set"),
        ({"secret_env": "hush-hush"}, "Give a variable's name, not its value"),
        ({"secret": "hush"}, "has no setting `secret`. Did you mean `secret_env`?"),
        ({"secret_env": "BROKEN"}, "no base64 follows"),
        ({"token_env": "BROKEN"}, "line break"),
        ({"url": None}, "either `url` or `url_env`"),
        ({"url_env": "BROKEN"}, "either `url` or `url_env`"),
        ({"url": None, "url_env": "BROKEN"}, "address cannot be read"),
        ({"url": "127.0.0.1/hush"}, "address cannot be read"),
        ({"url": "http://me:hush@127.0.0.1"}, "`url` holds credentials"),
        ({"timeout": "0s"}, "Lengthen it"),
        ({"events": ["done"]}, "must be one of: ready"),
        ({"datasets": "ordres"}, "no dataset `ordres`. Did you mean `orders`?"),
        ({"datasets": ["orders", "fct_*"]}, "`fct_*` matches no dataset"),
        ({"names": {"ordres": "x"}}, "no dataset `ordres`"),
        ({"type": "airflow", "secret_env": None}, "Give either `token_env`, or both"),
    ],
)
def test_a_fault_in_the_settings_is_named_before_anything_is_sent(
    shop, server, tool, monkeypatch, settings, words
):
    monkeypatch.setenv("BROKEN", "whsec_hush\nhush!")
    shop.build()
    configure(shop.workspace, publish={"good": webhook(server), "bad": webhook(server) | settings})
    message = tool("publish", status=2).stderr
    assert words in message
    assert "hush" not in message
    assert server.requests == []


def test_faults_in_usage(shop, server, tool):
    assert "Add a `publish` section" in tool("publish", status=2).stderr
    configure(shop.workspace, publish={"alerts": webhook(server)})
    assert "Did you mean `alerts`?" in tool("publish", "alert", status=2).stderr
    assert "Name the target" in tool("publish", "--from-now", status=2).stderr


def test_openlineage_names_its_extra(shop, server, tool, monkeypatch):
    shop.build()
    shop.target("openlineage", server.url)
    monkeypatch.delitem(sys.modules, "evidence_tool.publish.openlineage", raising=False)
    monkeypatch.setitem(sys.modules, "openlineage.client.client", None)
    assert "needs the `openlineage` extra" in tool("publish", status=2).stderr


def test_the_manuals_settings_load():
    config = parse_config(yaml.safe_load(example("marquez:")))
    assert [target.type for target in config.publish.values()] == [
        "airflow",
        "dagster",
        "openlineage",
        "webhook",
    ]
