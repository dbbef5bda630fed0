"""A run of many records is worked through in parts, and one of too many is refused."""

import json

import pytest

from evidence_tool import EvidenceError, Workspace, generate, list_events, recall, verify
from evidence_tool.common import limits
from tests.support.fixtures import HandClock

WEEK = "2026-04-01..2026-04-07"


def test_the_size_of_a_part_changes_nothing(tmp_path, artifacts, monkeypatch):
    counted = {"tests": ["unique", "row_count"]}
    artifacts.daily("orders", **counted).daily("total", ["orders"], **counted).model("table", ["total"])
    late = artifacts.build(partition=WEEK)
    failed = artifacts.build({"orders:row_count": "fail"}, partition="2026-04-03..2026-04-05")
    mended = artifacts.build(partition=WEEK)

    def history(name):
        workspace = Workspace(tmp_path, store=tmp_path / name, clock=HandClock())
        generate(workspace, [failed])
        with pytest.warns(RuntimeWarning, match="Newer evidence"):
            generate(workspace, [late])
        generate(workspace, [mended])
        recall(workspace, "orders", WEEK, reason="wrong prices")
        assert verify(workspace).ok
        files = {path.relative_to(workspace.store): path.read_bytes() for path in workspace.store.glob("*/*")}
        return files, sorted(
            (event.asset, event.partition or "", event.note) for event in list_events(workspace)
        )

    whole = history("whole")
    monkeypatch.setattr(limits, "RECORDS_AT_ONCE", 4)
    assert history("parts") == whole and len(whole[0]) > 50


@pytest.mark.parametrize("size", [3, 4])
def test_long_json_is_the_same_text(artifacts, tool, monkeypatch, size):
    words = ("generate", "--json", "--target-dir", artifacts.daily("orders").build(partition=WEEK))
    whole = tool(*words, "--store", "whole").stdout
    monkeypatch.setattr(limits, "RECORDS_AT_ONCE", size)
    assert (tool(*words, "--store", "parts").stdout, len(json.loads(whole))) == (whole, 9)


def test_the_limit_on_assets_times_partitions(local_workspace, artifacts, monkeypatch):
    week = artifacts.daily("orders").daily("total").build(partition=WEEK)
    monkeypatch.setattr(limits, "RECORDS_IN_RUN", 13)
    with pytest.raises(EvidenceError, match="over the limit of 13 records"):
        generate(local_workspace, [week])
    monkeypatch.setattr(limits, "RECORDS_IN_RUN", 14)
    assert len(generate(local_workspace, [week]).assets) == 14
