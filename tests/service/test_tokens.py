"""Who may do what, on every route."""

import base64
import json

import pytest
from playwright.sync_api import expect

import evidence_tool as et
from evidence_tool.service.tokens import create_token, revoke_token
from evidence_tool.store import tables
from tests.support.browser import browser  # noqa: F401
from tests.support.verdicts import DAY, NEXT_DAY

ROLES = ["read", "produce", "operate"]
CLICKS = {"asset": "clicks", "partition": DAY}
# In an order in which each succeeds.
ROUTES = {
    f"/v1/gate?asset=orders&partition={DAY}": ("read", None),
    "/v1/explain?asset=orders": ("read", None),
    "/v1/trust": ("read", None),
    "/v1/datasets": ("read", None),
    "/v1/dataset?asset=orders": ("read", None),
    "/v1/events": ("read", None),
    "/openapi.json": ("read", None),
    "/report": ("read", None),
    "/lineage": ("read", None),
    "/v1/dataset/register": ("produce", {"asset": "clicks"}),
    "/v1/dataset/begin": ("produce", CLICKS),
    "/v1/dataset/ready": ("produce", CLICKS),
    "/v1/dataset/fail": ("produce", CLICKS),
    "/v1/dataset/skip": ("operate", CLICKS),
    "/v1/waivers": ("operate", {"asset": "orders", "partition": NEXT_DAY, "reason": "a holiday"}),
    "/v1/recalls": ("operate", CLICKS | {"reason": "wrong"}),
}


def basic(token):
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{token}".encode()).decode()}


def test_each_route_with_no_token_a_revoked_one_and_each_role(api):
    revoked = create_token(api.workspace, "gone", "operate")
    api.get("/v1/events", revoked)
    revoke_token(api.workspace, "gone")
    described = {
        (method, path)
        for path, operations in api.get("/openapi.json")["paths"].items()
        for method in operations
    }
    listed = {("post" if body else "get", path.partition("?")[0]) for path, (_, body) in ROUTES.items()}
    assert described ^ listed == {("get", "/healthz"), ("get", "/openapi.json")}
    for path, (needed, body) in ROUTES.items():
        method, facts = "POST" if body else "GET", et.verify(api.workspace).facts if body else None
        for token in (None, revoked, "evt_" + "0" * 64, "nonsense", *ROLES[: ROLES.index(needed)]):
            answer = api.send(method, path, token, json=body)
            expected = (403, "forbidden") if token in ROLES else (401, "unauthorized")
            assert (answer.status, answer.json()["error"]) == expected, (path, token)
        assert not body or et.verify(api.workspace).facts == facts
        for role in ROLES[ROLES.index(needed) :]:
            if path.endswith("ready"):
                api.post("/v1/dataset/begin", **CLICKS)
            answer = api.send(method, path, role, json=body)
            assert (answer.status, answer.headers["Cache-Control"]) == (200, "no-store"), (path, answer.data)
    assert [api.send("GET", path, None).status for path in ("/healthz", "/", "/docs", "/healthz/")] == [
        200,
        401,
        401,
        401,
    ]


def test_the_tokens_name_is_the_actor_and_a_request_cannot_name_another(api):
    recall = {"asset": "orders", "partition": DAY, "reason": "wrong"}
    assert "`operate`" in api.post("/v1/recalls", status=403, by="ana", **recall)["message"]
    api.post("/v1/recalls", status=400, actor="ana", **recall)
    assert api.post("/v1/recalls", **recall)["by"] == "operate"
    api.post("/v1/dataset/fail", "produce", by="produce", **CLICKS)
    with api.workspace.ledger.read() as db:
        rows = db.execute(tables.facts.select().order_by(tables.facts.c.position)).all()
    assert [(row.type, row.actor) for row in rows[-3:]] == [
        ("recall", "operate"),
        ("described", "produce"),
        ("report", "produce"),
    ]


def test_a_producer_cannot_speak_for_what_dbt_builds(api):
    model = {"asset": "orders", "partition": "2026-04-20"}
    for path, body in (
        ("dataset/begin", model),
        ("dataset/register", {"asset": "orders", "partitioned": False}),
    ):
        assert "dbt builds model.shop.orders" in api.post(f"/v1/{path}", "produce", 403, **body)["message"]
    assert api.get("/v1/gate", **model)[0]["state"] == "NONE"
    api.post("/v1/dataset/begin", "operate", **model)
    api.post("/v1/dataset/begin", "produce", asset="raw.feed", partition=DAY)


@pytest.mark.integration
def test_a_browsers_password_opens_the_live_pages_and_nothing_else(api, browser):  # noqa: F811
    assert api.send("GET", "/report", None).headers["WWW-Authenticate"].startswith("Basic ")
    assert api.send("POST", "/v1/recalls", None, basic(api.tokens["operate"]), json=CLICKS).status == 401
    assert api.send("GET", "/report", None, {"Authorization": "Basic \xe9"}).status == 401
    page, faults = browser.new_page(http_credentials={"username": "", "password": api.tokens["read"]}), []
    page.on("pageerror", lambda error: faults.append(error.stack))
    for path in ("/", f"/lineage?partition={DAY}"):
        page.goto(api.url + path)
        expect(page.locator("main")).to_contain_text("revenue")
    assert "prices were in cents" not in page.content()
    api.post("/v1/recalls", asset="orders", partition=DAY, reason="prices were in cents")
    page.reload()
    assert "prices were in cents" in page.content() and not faults
    page.close()


def test_the_commands_keep_tokens_on_record(tool, tmp_path):
    created = tool("token", "create", " Airflow ", "--role", "READ", "--by", "ana")
    assert len(created.stdout.split()) == 1 and created.stdout.strip() not in created.stderr
    assert (
        "already a token `Airflow`" in tool("token", "create", "airflow", "--role", "read", status=2).stderr
    )
    assert "Did you mean" in tool("token", "revoke", "airflo", status=2).stderr
    mistaken = tool("token", "revoke", created.stdout.strip(), status=2).stderr
    assert "not the token" in mistaken and created.stdout.strip() not in mistaken
    tool("token", "create", "a\nb", "--role", "read", status=2)
    for who in ("bo", "cy"):
        tool("token", "revoke", "airflow", "--by", who)
    tool("token", "create", "airflow", "--role", "produce", "--by", "bo")
    listed = json.loads(tool("token", "list", "--json").stdout)
    assert [(token["role"], token["created_by"], token["revoked_by"]) for token in listed] == [
        ("read", "ana", "bo"),
        ("produce", "bo", None),
    ]
    assert "by ana" in tool("token", "list").stdout
    tool("verify")

    with et.Workspace(tmp_path).ledger.write() as db:
        db.execute(tables.tokens.update().values(role="operate", revoked_at=None))
    assert "the list of tokens" in tool("verify", status=1).stdout
    tool("ledger", "rebuild")
    tool("verify")


@pytest.mark.parametrize("role", ["", "admin"])
def test_an_unknown_role_is_refused(local_workspace, role):
    with pytest.raises(et.EvidenceError, match="no role"):
        create_token(local_workspace, "ana", role)
