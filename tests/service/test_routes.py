"""Bad requests, pages of lists, repeats, waits and outages."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import evidence_tool as et
from evidence_tool.common import limits
from evidence_tool.datasets import gate as gating
from evidence_tool.datasets import waiting
from evidence_tool.service.tokens import revoke_token
from tests.support.processes import wait_until
from tests.support.service import serving
from tests.support.team import Team
from tests.support.verdicts import DAY, NEXT_DAY

GATE = f"/v1/gate?asset=orders&partition={DAY}"
CLICKS = {"asset": "clicks", "partition": DAY}


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/v1/gate", 400, "`asset`"),
        ("/v1/gate?asset=", 400, "`asset.0`"),
        ("/v1/gate?asset=a%00", 400, "`asset.0`"),
        (f"{GATE}&strcit=true", 400, "takes no `strcit`"),
        (f"{GATE}&live=true", 400, "takes no `live`"),
        (f"{GATE}&strict", 400, "`strict`"),
        (f"{GATE}&strict=true&strict=false", 400, "`strict` once"),
        (f"/v1/gate?asset=orders&partition={NEXT_DAY}&partition={DAY}", 400, "`partition` once"),
        ("/v1/gate?asset=orders&partition=", 400, "`partition`"),
        ("/v1/gate?asset=orders&partition=04/05/2026", 400, "not a date"),
        ("/v1/gate?asset=orders&partition=1001-01-01..8999-01-01", 400, "over the limit"),
        ("/v1/gate?asset=a&asset=b&partition=2000-01-01..2020-01-01", 400, "limit of one request"),
        ("/v1/gate?" + "&".join(["asset=a"] * 101), 400, "at most 100"),
        (f"{GATE}&wait=6m", 400, "limit of 300 seconds"),
        (f"{GATE}&wait=nan", 400, "not a duration"),
        (f"{GATE}&wait=1&as_of=2026-01-01", 400, "past does not change"),
        (f"{GATE}&as_of=9000-01-01", 400, "in the future"),
        ("/v1/trust?partition=2020-01-01..2022-01-01", 400, "limit of one request"),
        ("/v1/explain?asset=orders&asset=people", 400, "`asset` once"),
        ("/v1/explain?asset=order", 404, "Did you mean `orders`"),
        ("/v1/events?limit=1001", 400, "`limit`"),
        (f"/v1/events?after={2**63}", 400, "`after`"),
        ("/lineage?project=other", 400, "one of: shop"),
        ("/openapi.json?x=1", 400, "takes no `x`"),
        ("/v1/gate/", 404, "no such"),
        ("/v1/recalls", 405, "another method"),
    ],
)
def test_a_bad_question_gets_a_json_error(shared_api, path, status, words):
    answer = shared_api.send("GET", path)
    assert (answer.status, set(answer.json())) == (status, {"error", "message"})
    assert words in answer.json()["message"]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"", 400, "body"),
        (b"{", 400, "not valid JSON"),
        (b"\xff", 400, "body"),
        (b"[" * 100_000, 400, "body"),
        (b'{"asset": "orders", "reason": "x", "lift": "no"}', 400, "`lift`"),
        (b'{"asset": "orders", "reason": "\\ud800"}', 400, "`reason`"),
        (b'{"asset": "orders", "reason": " "}', 400, "who made it and why"),
        (b'{"asset": "orders", "reason": "x", "partitions": "2026"}', 400, "takes no `partitions`"),
        (b" " * (limits.REQUEST_BYTES + 1), 413, "over the limit"),
        ([b" " * limits.REQUEST_BYTES, b"{}"], 413, "over the limit"),
    ],
    ids=range(10),
)
def test_a_bad_body_gets_a_json_error(shared_api, body, status, words):
    answer = shared_api.send("POST", "/v1/recalls", headers={"Content-Type": "application/json"}, body=body)
    assert (answer.status, words in answer.json()["message"]) == (status, True), answer.data


def test_a_post_is_json_and_has_no_query(shared_api):
    assert shared_api.send("POST", "/v1/recalls", body=b'{"asset": "orders"}').status == 415
    shared_api.post("/v1/recalls?lift=true", status=400, asset="orders", reason="x")


def test_pages_add_up_to_the_whole_list(api):
    def pages(path, items, cursor="after", **query):
        while True:
            page = api.get(path, limit=2, **query)
            yield page[items]
            if page["next"] is None:
                return
            query[cursor] = page["next"]

    days = "2026-04-01..2026-04-05"
    api.post("/v1/dataset/begin", asset="clicks", partition=days)
    for path, items, query in (
        ("/v1/datasets", "datasets", {}),
        ("/v1/dataset", "partitions", {"asset": "clicks"}),
        ("/v1/dataset", "partitions", {"asset": "orders", "partition": days}),
        ("/v1/events", "events", {"after": 0}),
    ):
        whole = api.get(path, **query)[items]
        assert len(whole) >= 5 and [item for page in pages(path, items, **query) for item in page] == whole
    assert [event for page in list(pages("/v1/events", "events", "before"))[::-1] for event in page] == whole
    assert api.get("/v1/events", after=whole[-1]["id"]) == {"events": [], "next": None}


def test_a_repeated_post_records_nothing_more(api):
    recall = {"asset": "orders", "partition": DAY, "reason": "wrong"}
    for path, body in (
        ("dataset/register", {"asset": "clicks", "owner": "web"}),
        *((f"dataset/{step}", CLICKS) for step in ("begin", "ready", "fail", "skip")),
        ("waivers", recall | {"partition": NEXT_DAY}),
        ("recalls", recall),
        ("recalls", recall | {"lift": True}),
        ("recalls", recall),  # which is no repeat, since the lift came between
    ):
        before = et.verify(api.workspace).facts
        first = api.post(f"/v1/{path}", **body)
        assert api.post(f"/v1/{path}", **body) == first
        assert et.verify(api.workspace).facts == before + 1, path


def test_a_late_repeat_with_its_key_neither_ends_a_recall_nor_says_usable(api):
    api.post("/v1/dataset/begin", **CLICKS)
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: api.post("/v1/dataset/ready", key="k1", **CLICKS), range(4)))
    assert [answer["usable"] for (answer,) in answers] == [True] * 4
    api.post("/v1/recalls", reason="wrong", **CLICKS)
    api.workspace.clock.advance(days=6)
    assert api.post("/v1/dataset/ready", key="k1", **CLICKS)[0]["state"] == "FAILED"
    api.post("/v1/dataset/fail", status=409, key="k1", **CLICKS)
    assert api.post("/v1/dataset/ready", "produce", key="k1", **CLICKS)[0]["usable"]  # another token's key


def test_waits_take_no_thread_and_end_with_a_release_a_timeout_or_a_revocation(api, monkeypatch):
    asked, gate = set(), gating.gate
    monkeypatch.setattr(waiting, "_POLL_SECONDS", 0.2)
    monkeypatch.setattr(gating, "gate", lambda *given, **rest: asked.add(given[2]) or gate(*given, **rest))
    assert not api.get("/v1/gate", wait="0.1", **CLICKS)[0]["usable"]
    days = [f"2026-03-0{day}" for day in range(1, 7)]
    with ThreadPoolExecutor(7) as pool:
        waits = [pool.submit(api.get, "/v1/gate", asset="clicks", partition=day, wait="2m") for day in days]
        cut_off = pool.submit(api.get, "/v1/gate", "produce", 401, asset="never", wait="2m")
        wait_until(lambda: asked >= {*days, None})
        for step in ("begin", "ready"):
            api.post(f"/v1/dataset/{step}", asset="clicks", partition="2026-03-01..2026-03-06")
        revoke_token(api.workspace, "produce")
        assert [wait.result()[0]["usable"] for wait in waits] == [True] * 6
        assert "revoked" in cut_off.result()["message"]


def test_the_gate_answers_while_posts_wait_for_a_writer(api):
    with ThreadPoolExecutor(6) as pool:
        with api.workspace.ledger.write():
            posts = [pool.submit(api.post, "/v1/dataset/begin", asset=f"feed_{n}") for n in range(6)]
            for _ in range(10):
                assert api.get("/v1/gate", asset="orders", partition=DAY)[0]["usable"]
        assert all(post.result() for post in posts)


def test_a_ledger_file_that_is_replaced_is_read_anew(local_workspace, artifacts, tmp_path):
    other = et.Workspace(tmp_path, store=tmp_path / "other", clock=local_workspace.clock)
    Team(local_workspace, artifacts).build(DAY)
    with serving(local_workspace) as api:
        shutil.copytree(local_workspace.store, other.store)
        et.recall(other, "orders", DAY, reason="wrong")
        assert api.get("/v1/gate", asset="orders", partition=DAY)[0]["usable"]
        shutil.rmtree(local_workspace.store)
        other.store.rename(local_workspace.store)
        assert not api.get("/v1/gate", asset="orders", partition=DAY)[0]["usable"]


def test_a_crash_and_a_broken_ledger_are_json_errors_that_tell_nothing(api, monkeypatch, caplog):
    monkeypatch.setattr(gating, "gate", lambda *_, **__: 1 / 0)
    assert api.get("/v1/gate", status=500, asset="orders")["error"] == "internal"
    assert "ZeroDivisionError" in caplog.text
    with api.workspace.ledger.write() as db:
        db.exec_driver_sql("DROP TABLE evidence_tokens")
    assert "evidence_tokens" not in api.get("/v1/gate", status=503, asset="orders")["message"]
    assert "evidence_tokens" in caplog.text
