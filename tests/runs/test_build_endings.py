"""Endings that a real dbt cannot be made to give at will. A script stands in for it."""

import json
import shlex
import shutil
import sys
from datetime import UTC, datetime, timedelta

import pytest

from evidence_tool import EvidenceError, Workspace, build, generate
from evidence_tool.runs import build as building
from evidence_tool.store.errors import LedgerDownError
from tests.support.ledger import ask
from tests.support.verdicts import DAY, by_name, edit_json, told

SCRIPT = """#!{python} -S
import shutil, sys
if sys.argv[1] == "ls":
    print("a warning", {listing!r}, sep="\\n")
    sys.exit()
shutil.copytree({written!r}, {target!r}, dirs_exist_ok=True)
sys.exit({status})
"""


@pytest.fixture
def here(tmp_path, artifacts):
    """A workspace in which both models were released an hour ago, with those artifacts left in `target`."""
    artifacts.model("orders").model("total", ["orders"])
    shutil.copytree(
        artifacts.build(partition=DAY, at=datetime.now(UTC) - timedelta(hours=1)), tmp_path / "target"
    )
    generate(workspace := Workspace(tmp_path))
    return workspace


def fake_build(workspace, written, status, *words, **options):
    listing = "\n".join(json.dumps({"unique_id": f"model.shop.{name}"}) for name in ("orders", "total"))
    program, target = workspace.project_dir / "dbt", workspace.project_dir / "target"
    program.write_text(
        SCRIPT.format(
            python=sys.executable, listing=listing, written=str(written), target=str(target), status=status
        )
    )
    program.chmod(0o755)
    return build(workspace, DAY, words, dbt=str(program), **options)


def soon():
    return datetime.now(UTC) + timedelta(minutes=1)


def test_leftover_results_are_not_read(here, tmp_path):
    (nothing := tmp_path / "nothing").mkdir()
    with pytest.warns(RuntimeWarning, match="another invocation"):
        built = fake_build(here, nothing, 0)
    assert (built.ok, ask(here, "orders").state, ask(here, "total").state) == (False, "SKIPPED", "SKIPPED")


def test_another_builds_results_are_not_read(here, artifacts):
    written = artifacts.build(partition=DAY, at=soon())
    edit_json(
        written / "run_results.json", lambda file: file["metadata"].update(env={"EVIDENCE_BUILD": "theirs"})
    )
    with pytest.warns(RuntimeWarning, match="another invocation"):
        assert not fake_build(here, written, 0).ok


def test_generate_cannot_release_what_build_saw_interrupted(here, artifacts):
    built = fake_build(here, artifacts.build(partition=DAY, at=soon()), 2)
    assert told(by_name(built.generated.records)[f"orders@{DAY}"]) == "skipped block run_incomplete"
    assert (generate(here).repeated, ask(here, "orders").usable) == (True, False)


def test_dbt_2_may_leave_out_the_model_that_failed(here, artifacts):
    fake_build(here, artifacts.invoke({"total": "skipped"}, version="2.0.0", at=soon()), 1)
    assert [ask(here, name).state for name in ("orders", "total")] == ["SKIPPED", "SKIPPED"]


@pytest.mark.parametrize(
    ("words", "verdict"),
    [
        ([], "passed release checks_passed"),
        (["--sample", "1 day"], "skipped dry_run_only empty_or_sampled_run"),
    ],
)
def test_build_knows_the_flags_that_dbt_2_does_not_record(here, artifacts, words, verdict):
    built = fake_build(here, artifacts.build(version="2.0.0", at=soon()), 0, *words)
    assert (built.ok, told(by_name(built.generated.records)[f"orders@{DAY}"])) == (True, verdict)


def test_tables_written_with_no_evidence_stored_are_not_usable(here, artifacts, monkeypatch):
    def full_disk(*_):
        raise EvidenceError("The store cannot be written")

    monkeypatch.setattr(building, "record_run", full_disk)
    with pytest.raises(EvidenceError, match="cannot be written"):
        fake_build(here, artifacts.build(partition=DAY, at=soon()), 0)
    assert ask(here, "orders").state == "FAILED"


def test_freshness_from_before_the_build_counts_for_its_partition(here, artifacts):
    artifacts.source("raw", []).model("orders", ["raw"])
    sources = artifacts.freshness({"raw": "error"})
    assert not fake_build(here, artifacts.build(partition=DAY, at=soon()), 0, sources=sources).ok
    assert ask(here, "orders").reason == "upstream_failed: raw.raw failed upstream"


def test_no_dbt(here):
    with pytest.raises(EvidenceError, match="not on PATH"):
        build(here, dbt="no-such-dbt")


@pytest.mark.parametrize("status", [0, 2])
def test_a_ledger_that_is_down_after_dbt_has_run(here, artifacts, monkeypatch, tool, status):
    def down(*_):
        raise LedgerDownError("It is down.")

    with (
        monkeypatch.context() as patch,
        pytest.raises(LedgerDownError, match=r"PENDING\. It is down") as raised,
    ):
        patch.setattr(building, "record_run", down)
        fake_build(here, artifacts.build(partition=DAY, at=soon()), status)
    assert ask(here, "total").state == "PENDING"
    if status:  # the artifacts do not show that dbt crashed
        assert str(raised.value).endswith("run this build again.")
    else:
        tool(*shlex.split(str(raised.value).split("`")[1])[1:])
        assert ask(here, "total", strict=True).usable


def test_too_many_records_are_refused_before_dbt_builds(here, artifacts, monkeypatch):
    monkeypatch.setattr("evidence_tool.common.limits.RECORDS_IN_RUN", 1)
    with pytest.raises(EvidenceError, match="over the limit"):
        fake_build(here, artifacts.build(partition=DAY, at=soon()), 0)
    assert ask(here, "orders").usable
