"""Exit statuses and output streams."""

import json
import os
import pty
import subprocess
import sys

import pytest

from evidence_tool import __version__
from tests.lineage.models import EXAMPLE_MODEL
from tests.support.fixtures import files_in
from tests.support.tools import ROOT
from tests.support.verdicts import DAY

AT = ("--partition", DAY)


@pytest.fixture
def shop(artifacts):
    return artifacts.daily("orders").daily("total", ["orders"])


@pytest.mark.parametrize(
    ("test", "words", "status"),
    [
        ("fail", [], 0),
        ("fail", ["--fail-on", "block"], 1),
        ("warn", ["--fail-on", "block"], 0),
        ("warn", ["--fail-on", "note"], 1),
        ("pass", ["--fail-on", "note"], 0),
    ],
)
def test_generate(tool, shop, test, words, status):
    result = tool(
        "generate", "--target-dir", shop.build({"total:unique": test}), "--json", *words, status=status
    )
    assert [record["asset_key"].rpartition(".")[2] for record in json.loads(result.stdout)] == [
        "orders",
        "total",
        "analytics",
        "lakehouse",
    ]
    assert result.stderr == ""  # no progress in a pipe


def test_ci_files(tool, shop, tmp_path):
    (summary := tmp_path / "summary.md").write_text("earlier\n")
    tool("generate", "--target-dir", shop.build(), "--markdown", summary, "--junit", "out/junit.xml")
    assert summary.read_text().startswith("earlier\n## Evidence")
    assert "<testsuites" in (tmp_path / "out/junit.xml").read_text()


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        (["gate", "orders", *AT], 0, "READY"),
        (["gate", "orders", "total", *AT], 1, "check_failed"),
        (["gate", "orders"], 1, "pass --partition"),
        (["gate", "ordres", *AT, "--wait", "0.01"], 1, "Did you mean `orders`?"),
        (["explain", "total", *AT], 0, "total:unique"),
        (["waive", "total", *AT, "--by", "ana", "--reason", "r", "--until", "2999/01/01"], 0, "2999-01-01"),
        (["backfill", "--partition", "2026-04-16..2026-04-17"], 0, "missing"),
        (["recall", "orders", *AT, "--reason", "wrong prices"], 0, "total"),
        (["dataset", "list"], 0, "FAILED"),
        (["dataset", "show", "orders"], 0, "db.main.orders"),
        (["dataset", "events", "total"], 0, "FAIL"),
        (["dataset", "register", "clicks", "--namespace", "web", "--column", "url:text"], 0, "web/clicks"),
        (["dataset", "begin", "clicks", *AT], 0, "PENDING"),
        (["dataset", "skip", "orders", *AT, "--reason", "a holiday"], 0, "a holiday"),
        (["lineage", "trust", "revenue", *AT, "--model", ROOT / "examples/ossie/shop.yaml"], 1, "unknown"),
        (["validate", "reports/run_evidence"], 0, "valid"),
        (["verify", "--head", "f" * 64], 1, "not on the chain"),
    ],
)
def test_as_text_and_as_json(tool, shop, words, status, text):
    tool("generate", "--target-dir", shop.build({"total:unique": "fail"}), *AT)
    assert text in tool(*words, status=status).stdout
    assert text in json.dumps(json.loads(tool(*words, "--json", status=status).stdout))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["generate"], "manifest.json does not exist"),
        (["generate", "--config", "absent.yml"], "absent.yml cannot be read"),
        (["generate", "--not-before", "17/04/2026"], "is not a time"),
        (["generate", "--project-dir", "absent"], "does not exist"),
        (["gate", "orders", "--partition", "2026-02-30"], "no real date"),
        (["gate", "orders", "--wait", "soon"], "is not a duration"),
        (["explain", "ordres"], "Did you mean `orders`?"),
        (["dataset", "ready", "orders", *AT], "only follows PENDING"),
        (["gate", "orders", *AT, *AT], "give it once"),
        (["gate", "caf\udce9"], "not UTF-8"),
        (["build", "--select", "orders"], "go after `--`"),
        (["dispatch"], "names no consumers"),
        (["report", "--out", "reports/run_evidence/ledger.sqlite/page.html"], "cannot be written"),
        (["validate", "absent.json"], "absent.json cannot be read"),
    ],
)
def test_unusable_input_is_one_message_and_changes_nothing(tool, shop, tmp_path, words, message):
    tool("generate", "--target-dir", shop.build(), *AT)
    before = files_in(tmp_path)
    result = tool(*words, status=2)
    assert (result.stdout, result.stderr.count("Error:"), message in result.stderr) == ("", 1, True)
    assert files_in(tmp_path) == before


def test_the_store_comes_from_the_environment(tool, shop, tmp_path, monkeypatch):
    monkeypatch.setenv("EVIDENCE_STORE", "elsewhere")
    tool("generate", "--target-dir", shop.build())
    assert (tmp_path / "elsewhere/ledger.sqlite").exists() and not (tmp_path / "reports").exists()


def test_a_consumers_output_stays_out_of_json(tool, shop, tmp_path):
    consumers = {"job": {"needs": "orders", "command": [sys.executable, "-c", "print('noise'); exit(3)"]}}
    (tmp_path / "evidence.yml").write_text(json.dumps({"consumers": consumers}))
    tool("generate", "--target-dir", shop.build(), *AT)
    done = subprocess.run(
        [sys.executable, "-m", "evidence_tool", "dispatch", "--json"], capture_output=True, text=True
    )
    assert (done.returncode, json.loads(done.stdout)["triggers"][0]["note"], "noise" in done.stderr) == (
        1,
        "exit status 3",
        True,
    )


def test_progress_shows_on_a_terminal(shop, tmp_path):
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "evidence_tool", "generate", "--target-dir", shop.build()]
    subprocess.run(
        command,
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        check=True,
    )
    assert b"Reading dbt's artifacts" in os.read(reader, 4096)
    os.close(reader)
    os.close(terminal)


def modules_loaded(folder, *words):
    command = [sys.executable, "-X", "importtime", "-m", "evidence_tool", *words]
    lines = subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_lineage_dump_does_not_load_the_ledger(tmp_path):
    loaded = modules_loaded(tmp_path, "lineage", "dump", "--model", EXAMPLE_MODEL)
    assert "sqlglot" in loaded and "sqlalchemy" not in loaded


def test_the_gate_loads_nothing_heavy_but_the_ledger(tmp_path):
    loaded = modules_loaded(tmp_path, "gate", "orders")
    assert "sqlalchemy" in loaded and not loaded & {"sqlglot", "jinja2", "rich", "jsonschema", "yaml"}


def test_version(tool):
    assert __version__ in tool("--version").stdout


@pytest.mark.parametrize(
    ("error", "said"), [(MemoryError, "memory ran out"), (EOFError, "crashed"), (KeyError, "KeyError")]
)
def test_a_crash_does_not_read_as_no(tool, monkeypatch, error, said):
    def crash(*_):
        raise error

    monkeypatch.setattr("evidence_tool.store.ledger.Ledger.read", crash)
    assert said in tool("gate", "orders", status=2).stderr


def test_a_producer_can_fail_without_having_begun(tool):
    tool("dataset", "fail", "web/clicks", "--partition", "2026-04-17", "--reason", "no file")
    (answer,) = json.loads(tool("gate", "web/clicks", "--partition", "2026-04-17", "--json", status=1).stdout)
    assert answer["state"] == "FAILED" and "no file" in answer["reason"]
