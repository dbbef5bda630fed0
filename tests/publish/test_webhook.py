import base64
import re
from datetime import UTC, datetime

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from evidence_tool.consumers.dispatch import dispatch
from evidence_tool.runs.generate import Provenance, generate
from tests.publish.manual import example
from tests.publish.shop import DAY, SECRET, told, webhook
from tests.support.fixtures import configure


def test_the_body_holds_the_short_facts(shop, server, monkeypatch):
    monkeypatch.setenv("HOOK_TOKEN", "t0ken\n")
    shop.target(**webhook(server, token_env="HOOK_TOKEN"))
    known = Provenance(git_sha="abc123", data_release_id="r7")
    (record,) = generate(shop.workspace, [shop.artifacts.build(partition=DAY)], provenance=known).assets
    shop.publish()
    (request,) = server.requests
    assert request.headers["Authorization"] == "Bearer t0ken"
    assert request.json == {
        "type": "dataset.ready",
        "timestamp": shop.workspace.now(),
        "data": {
            "name": "orders",
            "namespace": "shop",
            "asset_key": "model.shop.orders",
            "partition_key": DAY,
            "state": "READY",
            "basis": "evidence",
            "reason": "2 checks passed",
            "idempotency_key": request.headers["Idempotency-Key"],
            "run_id": record.run_id,
            "status": "passed",
            "downstream_decision": "release",
            "reason_codes": ["checks_passed"],
            "output_row_count": 20,
            "report_path": record.report_path,
            "data_release_id": "r7",
            "git_sha": "abc123",
        },
    }


@pytest.mark.parametrize("secret", [SECRET, f"whsec_{base64.b64encode(SECRET.encode()).decode()}"])
def test_the_manuals_receiver_accepts_the_signature_and_no_other(shop, server, monkeypatch, secret):
    monkeypatch.setenv("HOOK_SECRET", secret)
    shop.target(**webhook(server))
    shop.build("région=東京 & co")
    shop.publish()
    (request,), names = server.requests, {}
    exec(example("def is_genuine"), names)
    now = shop.clock.now().timestamp()
    assert names["is_genuine"](request.headers, request.body, SECRET.encode(), now)
    assert not names["is_genuine"](request.headers, request.body + b" ", SECRET.encode(), now)
    assert not names["is_genuine"](request.headers, request.body, SECRET.encode(), now + 3600)


@pytest.mark.parametrize(
    ("secret", "given_to_library"),
    [
        ("whsec_YSBzaWduaW5nIGtleQ==", "whsec_YSBzaWduaW5nIGtleQ=="),
        ("whsec_YSBzaWduaW5nIGtleQ", "whsec_YSBzaWduaW5nIGtleQ"),
        ("a signing key", "whsec_YSBzaWduaW5nIGtleQ=="),
        ("abcd1234", "whsec_YWJjZDEyMzQ="),  # text that happens to be base64 is still text
    ],
)
def test_the_standard_webhooks_library_verifies_it(shop, server, monkeypatch, secret, given_to_library):
    monkeypatch.setenv("HOOK_SECRET", secret)
    shop.target(**webhook(server))
    shop.build("région=東京")
    monkeypatch.setattr(shop.clock, "now", lambda: datetime.now(UTC))  # the library reads the real time
    shop.publish()
    (request,), library = server.requests, Webhook(given_to_library)
    assert library.verify(request.body, dict(request.headers))["type"] == "dataset.ready"
    with pytest.raises(WebhookVerificationError):
        library.verify(request.body + b" ", dict(request.headers))


def test_a_retry_repeats_the_key_and_the_body(shop, server):
    shop.target(**webhook(server))
    shop.build()
    server.answer_next(502)
    shop.publish()
    first, second = server.requests
    assert (first.body, first.headers["Webhook-Id"]) == (second.body, second.headers["Idempotency-Key"])
    assert first.headers["Webhook-Timestamp"] < second.headers["Webhook-Timestamp"]


def test_it_carries_deadline_alerts_once(hooked, server):
    consumer = {"needs": "orders", "command": ["true"], "deadline": "6h"}
    configure(
        hooked.workspace, consumers={"report": consumer}, publish={"it": webhook(server, events="alert")}
    )
    hooked.fail()
    (alert,) = dispatch(hooked.workspace, partition=DAY).alerts
    server.answer_next(400)
    assert [(unsent.kind, unsent.subject) for unsent in hooked.publish().unsent] == [("alert", "report")]
    assert [hooked.publish().sent for _ in range(2)] == [1, 0]
    assert told(server) == [("consumer.late", DAY)]
    facts = server.accepted[0].json["data"]
    assert (facts["consumer"], facts["idempotency_key"]) == ("report", alert.idempotency_key)
    assert re.match("check_failed: .* 4 rows", facts["missing"]["model.shop.orders"])
