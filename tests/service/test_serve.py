"""The `serve` command as a team runs it."""

import json
import os
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import evidence_tool as et
from evidence_tool.common.times import Clock
from evidence_tool.service.tokens import revoke_token
from tests.publish.stand_ins import Slack
from tests.support.fixtures import configure, files_in
from tests.support.postgres import set_reachable
from tests.support.processes import wait_until
from tests.support.service import Api, serve_command, tokens_in
from tests.support.team import Team
from tests.support.tools import BIN, ROOT
from tests.support.verdicts import DAY

FEED = {"asset": "raw.feed", "partition": DAY}


def test_a_whole_incident_over_http(tmp_path, artifacts, server, monkeypatch):
    workspace = et.Workspace(tmp_path, store=tmp_path / "elsewhere")
    Team(workspace, artifacts).build(DAY)
    server.answer = slack = Slack(Clock())
    monkeypatch.setenv("SLACK_URL", f"{server.url}/services/s3cret")
    configure(workspace, publish={"chat": {"type": "slack", "url_env": "SLACK_URL"}})
    tokens, log = tokens_in(workspace), tmp_path / "log"
    options = ("--project-dir", tmp_path, "--store", workspace.store, "--publish-every", "1s")
    with serve_command(log, *options) as (url, _):
        api = Api(url, tokens)

        def usable():
            asked = ["clicks", "revenue", "exposure:board"]
            return [answer["usable"] for answer in api.get("/v1/gate", asset=asked, partition=DAY)]

        for step, expected in (("begin", False), ("ready", True)):
            api.post(f"/v1/dataset/{step}", "produce", asset="clicks", partition=DAY)
            assert usable() == [expected, True, True]
        cursor = api.get("/v1/events", limit=1)["events"][0]["id"]

        for _ in range(2):
            recalled = api.post("/v1/recalls", reason="amounts in cents, <!channel>", **FEED)
        assert (recalled["metrics"], recalled["exposures"], usable()) == (
            ["net"],
            ["board"],
            [True, False, False],
        )
        assert str(tmp_path) not in json.dumps(recalled["commands"])
        events = api.get("/v1/events", after=cursor)["events"]
        assert sorted(event["state"] for event in events) == ["FAILED", "SKIPPED", "SKIPPED"]
        wait_until(lambda: slack.messages)

        api.post("/v1/recalls", reason="they were not", lift=True, **FEED)
        assert usable() == [True, True, True]
        wait_until(lambda: len(slack.messages) > 1)

        token = tokens["read"]  # which a careless client puts in the URL
        for path in (f"/v1/gate?asset=orders&token={token}", f"/{token}", f"/report?access_token={token}"):
            without, with_header = (api.send("GET", path, role) for role in (None, "read"))
            assert without.status == 401 and with_header.status in (400, 404)
            assert token.encode() not in with_header.data
    assert slack.titles() == [f"raw.feed at {DAY}: recalled", f"raw.feed at {DAY}: recovered"]
    assert {"recalled by operate: amounts in cents, <!channel>", "Also blocked\norders, revenue"} <= set(
        slack.messages[0][1]
    )
    assert "POST /v1/recalls 200" in log.read_text()
    kept = b"".join(files_in(tmp_path).values())  # the log and the store
    assert not any(secret.encode() in kept for secret in (*tokens.values(), "s3cret"))
    assert et.verify(workspace).ok


def test_what_is_wrong_is_found_before_it_listens(tool):
    assert "no `publish` section" in tool("serve", "--publish-every", "1m", status=2).stderr
    assert "--host is empty" in tool("serve", "--host", "", status=2).stderr


def test_the_manuals_curl_lines_work(shared_api):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/service.md").read_text(), re.DOTALL)
    (ask,) = [block for block in blocks if "jq -e" in block]
    (report,) = [block for block in blocks if "dataset/ready" in block]
    env = os.environ | {"EVIDENCE_SERVER": shared_api.url, "EVIDENCE_TOKEN": shared_api.tokens["produce"]}

    def run(script):
        return subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True).returncode

    ask = ask.replace("fct_orders", "clicks").replace("&strict=true", "").replace("wait=60s", "wait=0")
    assert [run(ask), run(report), run(ask)] == [1, 0, 0]
    env["EVIDENCE_TOKEN"] = "wrong"
    assert run(ask) != 0


@pytest.mark.integration
def test_a_port_in_use_exits_2(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [BIN / "evidence_tool", "serve", "--port", str(taken.getsockname()[1])]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and "could not start" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.integration
def test_several_workers_on_postgresql_agree_and_outlast_an_outage(tmp_path, artifacts, postgres_url):
    workspace = et.Workspace(tmp_path, ledger=postgres_url)
    Team(workspace, artifacts).build(DAY)
    tokens = tokens_in(workspace)
    with serve_command(tmp_path / "log", "--project-dir", tmp_path, "--ledger", postgres_url, workers=2) as (
        url,
        _,
    ):

        def on_many_connections(request):
            with ThreadPoolExecutor(8) as pool:
                return list(pool.map(lambda _: request(Api(url, tokens)), range(24)))

        def ask(api, status=200):
            return api.get("/v1/gate", status=status, asset="revenue", partition=DAY)

        assert all(answer["usable"] for (answer,) in on_many_connections(ask))
        facts = et.verify(workspace).facts
        on_many_connections(lambda api: api.post("/v1/recalls", key="once", reason="wrong", **FEED))
        assert et.verify(workspace).facts == facts + 1
        set_reachable(postgres_url, False)
        on_many_connections(lambda api: ask(api, 503))
        set_reachable(postgres_url, True)
        assert not any(answer["usable"] for (answer,) in on_many_connections(ask))
        revoke_token(workspace, "read")
        on_many_connections(lambda api: ask(api, 401))


@pytest.mark.integration
def test_schemathesis_finds_no_fault(shared_api, tmp_path):
    # Whether a request that fits the schema can be used depends on the ledger, as with an unknown dataset.
    command = [BIN / "schemathesis", "run", f"{shared_api.url}/openapi.json", "--checks", "all"]
    command += ["--exclude-checks", "positive_data_acceptance", "--seed", "1", "--max-examples", "10"]
    command += ["--phases", "examples,coverage,fuzzing", "--generation-database", "none"]
    command += ["--header", f"Authorization: Bearer {shared_api.tokens['operate']}"]
    # So that the schema's examples name what the ledger has, and requests reach the answers' schemas.
    shared_api.team.artifacts.daily("fct_orders")
    shared_api.team.build(DAY, {"fct_orders:unique": "fail"})
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"query.wait" = "0"\n')
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and re.search(r"Tested: +16\b", done.stdout), done.stdout + done.stderr
