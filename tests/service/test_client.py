"""`--server` gives what the ledger itself gives, and nothing else is ever a yes."""

import re
import shlex
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest
from click.testing import CliRunner

import evidence_tool as et
from evidence_tool.cli.main import main
from evidence_tool.common import limits
from tests.publish.stand_ins import HANG_UP
from tests.support.fixtures import HandClock
from tests.support.verdicts import DAY, NEXT_DAY

TOKEN = "evt_" + "1" * 64
YES = {
    "asset": "a",
    "partition": DAY,
    "usable": True,
    "verdict": "release",
    "state": "READY",
    "reason": "",
    "decided_by": DAY,
}

QUESTIONS = f"""
gate orders revenue --partition {DAY} --strict
gate orders exposure:board metric:net nothing --partition {DAY}..{NEXT_DAY}
gate orders --partition {DAY} --as-of 2026-01-01
gate orders --partition 17/04/2026
gate orders --partition {DAY} --promoted
gate orders --partition {NEXT_DAY} --columns day,amount --columns id
gate orders --partition {DAY} --columns ''
lineage trust --partition {NEXT_DAY} --by-column
explain revenue --partition {NEXT_DAY}
explain exposure:board --partition {NEXT_DAY}
explain order
lineage trust --partition {DAY}
lineage trust net --partition {DAY}..{NEXT_DAY} --strict
lineage trust gross
dataset list
dataset list --partition {DAY} --namespace nobody
dataset show orders
dataset show people --partition 2026-04-01..2026-04-07
dataset events --limit 7
dataset events orders --partition {DAY}
"""
STATEMENTS = f"""
dataset register 'web/é & ü?' --owner platform --column url:text --column n --unpartitioned
dataset ready 'web/é & ü?'
dataset begin 'web/é & ü?' --partition {DAY}
dataset ready 'web/é & ü?' --reason loaded
dataset ready 'web/é & ü?' --reason loaded
dataset fail clicks --partition {DAY}..{NEXT_DAY} --reason 'cut short'
dataset skip people --partition {NEXT_DAY}
waive orders --partition {NEXT_DAY} --reason 'a holiday' --until 2100-01-01T06:00+02:00
waive orders --partition {DAY} --reason 'nothing is wrong'
recall orders --partition {DAY} --reason 'in cents'
recall orders --partition {DAY} --reason 'it was not' --lift --json
"""


def outcome(line, *more, env=None):
    result = CliRunner().invoke(main, [*shlex.split(line), *more], env=env, catch_exceptions=False)
    return (
        result.exit_code,
        re.sub(r"20[2-9]\d-\d\d-\d\d \d\d:\d\d:\d\d", "NOW", result.stdout),
        result.stderr,
    )


def test_each_command_gives_what_it_gives_without_a_server(shared_api, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PAGE_ITEMS", 3)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(shared_api.workspace.store, tmp_path / "reports/run_evidence")
    remote = {"EVIDENCE_SERVER": shared_api.url + "/", "EVIDENCE_TOKEN": shared_api.tokens["operate"] + "\n"}
    lines = [line + flag for line in QUESTIONS.strip().split("\n") for flag in ("", " --json")]
    statuses = set()
    for line in lines + STATEMENTS.strip().split("\n"):
        local = outcome(line, env={"EVIDENCE_ACTOR": "operate"})
        assert outcome(line, env=remote | {"EVIDENCE_STORE": "nowhere"}) == local, line
        statuses.add(local[0])
    assert statuses == {0, 1, 2}
    for line in (
        "report --out page.html",
        f"lineage view --partition {DAY} --redact-sql --no-open --out page.html",
    ):
        (tmp_path / "page.html").write_text("")
        assert outcome(line, env=remote)[:2] == (0, "page.html\n")
        assert "model.shop.orders" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("gate a --live", "--live cannot be used"),
        ("gate a --store here", "--store cannot be used"),
        ("dataset list --ledger sqlite:///x", "--ledger cannot be used"),
        ("dataset begin a --project-dir .", "--project-dir cannot be used"),
        ("explain a --target-dir target", "--target-dir cannot be used"),
        ("lineage trust --model shop.yaml", "--model cannot be used"),
        ("report --config evidence.yml", "--config cannot be used"),
        ("recall orders --reason x --by ana", "The actor is the token's name"),
    ],
)
def test_a_flag_that_the_server_cannot_honour_is_refused(shared_api, line, words):
    env = {"EVIDENCE_TOKEN": shared_api.tokens["operate"]}
    status, stdout, stderr = outcome(line, "--server", shared_api.url, env=env)
    assert (status, stdout, words in stderr) == (2, "", True), stderr


@pytest.mark.parametrize(
    "answer",
    [
        (200, []),
        (200, [YES, YES]),
        (200, [YES | {"partition": NEXT_DAY}]),
        (200, [YES | {"usable": "false"}]),
        (200, b"<html>Sign in</html>"),
        (201, [YES]),
        (302, [YES], {"Location": "/elsewhere"}),
        (404, b""),
        (502, [YES]),
        HANG_UP,
    ],
)
def test_what_is_not_the_services_answer_is_never_a_yes(server, answer, tmp_path):
    server.answer = lambda _: answer
    for line in (f"gate a --partition {DAY}", "lineage trust", f"report --out {tmp_path}/page.html"):
        status, stdout, stderr = outcome(line, "--server", server.url, env={"EVIDENCE_TOKEN": TOKEN})
        assert (status, stdout) == (2, "") and server.url in stderr and TOKEN not in stderr
    assert "/elsewhere" not in {request.path for request in server.requests}


def test_a_bad_address_or_token_is_named_and_not_repeated(server, shared_api):
    secure = server.url.replace("http:", "https:")
    for url, token, words in (
        ("", TOKEN, "address cannot be read"),
        (server.url.replace("//", f"//me:{TOKEN}@"), TOKEN, "goes in $EVIDENCE_TOKEN"),
        (f"{server.url}?token={TOKEN}", TOKEN, "goes in $EVIDENCE_TOKEN"),
        (server.url, "", "is not set"),
        (server.url, f"Bearer {TOKEN}", "is not a token"),
        (secure, TOKEN, "TLS failed"),
        (shared_api.url, TOKEN, "unknown or revoked"),
    ):
        status, _, stderr = outcome("gate a", "--server", url, env={"EVIDENCE_TOKEN": token})
        assert (status, words in stderr, TOKEN in stderr) == (2, True, False), stderr


def test_a_wait_outlasts_an_outage_and_one_that_ends_in_an_outage_is_an_error(server):
    client, held = et.Client(f"{server.url}/under/here", TOKEN, clock=HandClock()), []
    no = YES | {"usable": False, "verdict": "unknown", "state": "NONE"}
    server.answer_next(503, (200, [no]), HANG_UP, HANG_UP, (200, [no]), (200, [YES]))
    with pytest.warns(RuntimeWarning, match="Still waiting"):
        assert client.gate("a", DAY, wait=timedelta(minutes=1), on_wait=held.append)[0].usable
        assert len(held) == 1 and server.requests[0].path == "/under/here/v1/gate"
        server.answer = lambda _: 503
        with pytest.raises(et.EvidenceError, match="answered 503"):
            client.gate("a", DAY, wait=timedelta(seconds=3))


def test_a_post_whose_answer_is_lost_is_sent_again_with_its_key(server):
    server.answer_next(HANG_UP, (200, [YES]))
    et.Client(server.url, TOKEN).ready("a", DAY)
    first, second = server.requests
    assert (first.body, first.headers["Idempotency-Key"]) == (second.body, second.headers["Idempotency-Key"])


@pytest.mark.integration
def test_the_client_and_the_token_commands_need_no_extra(shared_api, tmp_path):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["fastapi", "starlette", "pydantic", "uvicorn", "anyio"]))
from click.testing import CliRunner
from evidence_tool.cli.main import main
for line in ("gate people --partition {DAY} --server {shared_api.url}", "token list", "serve"):
    result = CliRunner().invoke(main, line.split())
    print(result.exit_code, ".[server]" in result.stderr)
"""
    env = {"EVIDENCE_TOKEN": shared_api.tokens["read"]}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == ["0 False", "0 False", "2 True"], done.stderr
