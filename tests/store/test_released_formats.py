"""What users stored with a release opens whole in this one. Never regenerate tests/data/store_v1."""

import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import evidence_tool as tool
from tests.support.artifacts import START
from tests.support.fixtures import HandClock
from tests.support.ledger import ask, record
from tests.support.tools import ROOT
from tests.support.verdicts import DAY, NEXT_DAY

HEAD = "8091deb72978d60f3be3c7bfc92f96534c80cb042e3ef721325a39b63d8d96bc"


def test_a_version_1_store_opens_and_grows(tmp_path, artifacts):
    folder = shutil.copytree(ROOT / "tests/data/store_v1", tmp_path / "old")
    workspace = tool.Workspace(folder, store=folder / "store", clock=HandClock())
    with closing(sqlite3.connect(workspace.ledger.file)) as ledger:
        ledger.executescript((folder / "ledger.sql").read_text(encoding="utf-8"))

    assert [ask(workspace, "orders", key).verdict for key in (DAY, NEXT_DAY)] == ["release", "waived"]
    assert (
        ask(workspace, "web/file").state,
        tool.explain(workspace, "orders", DAY).record.output_row_count,
    ) == ("READY", 20)
    assert [checked.valid for checked in tool.validate([workspace.store])] == [True] * 4
    assert [trigger.partition for trigger in tool.dispatch(workspace).triggers] == [
        NEXT_DAY
    ]  # not both again

    artifacts.model("orders", tests=["unique", "row_count"])
    retested = artifacts.invoke(
        {"orders:row_count": "pass"}, partition=NEXT_DAY, at=START + timedelta(hours=9)
    )
    assert record(workspace, retested)[f"orders@{NEXT_DAY}"].status == "passed"
    assert tool.verify(workspace, HEAD).ok
