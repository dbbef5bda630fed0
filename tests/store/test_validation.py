import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from jsonschema import Draft202012Validator

from evidence_tool import EvidenceError, generate, validate
from evidence_tool.common.schemas import load_schema
from evidence_tool.verdict.record import Build, Check, Record
from tests.support.mutations import mutated

FOREIGN = {
    "evidence_schema_version": "week06_run_evidence_v1",
    "run_id": "spark-42",
    "asset_key": "web/点击",
    "partition_key": "2026-04-17",
    "status": "skipped",
    "started_at": "2026-04-18T01:00:00+08:00",
    "finished_at": "2026-04-18T01:05:00.5Z",
    "report_path": "one.json",
    "reason_codes": ["a_code_of_their_own"],
    "checks": [{"name": "row_count", "status": "passed"}],
}


def faults(folder, document, encoding="utf-8"):
    (folder / "one.json").write_bytes(
        json.dumps(document, ensure_ascii=False, indent=1).replace("\n", "\r\n").encode(encoding)
    )
    return validate([folder / "one.json"])[0].faults


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_another_producers_record(tmp_path, encoding):
    assert faults(tmp_path, FOREIGN, encoding) == []


@pytest.mark.parametrize(
    "change",
    [
        {"evidence_schema_version": "v2"},
        {"reason_codes": "checks_passed"},
        {"started_at": "yesterday"},
        {"status": "ok"},
        {"source_snapshot_id": 9067336716415585477},
        {"output_row_count": -1},
        {"report_path": "gone.json"},
        {"report_path": "/one.json"},
        {"report_path": "x" * 5000},
        {"checks": [{"name": "row_count"}]},
    ],
    ids=lambda change: str(change)[:40],
)
def test_a_fault_names_its_field(tmp_path, change):
    (fault,) = faults(tmp_path, FOREIGN | change)
    assert fault.startswith(next(iter(change)))


def test_what_did_not_pass_cannot_be_released(tmp_path):
    assert faults(tmp_path, FOREIGN | {"downstream_decision": "release"})[0].startswith("status")


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"a": ', "as JSON"), ('{"a": 1, "a": 2}', "`a` is repeated"), ("[" * 200_000, "nests")],
    ids=str.__len__,
)
def test_unreadable_files(tmp_path, text, message):
    (tmp_path / "one.json").write_text(text)
    with pytest.raises(EvidenceError, match=message):
        validate([tmp_path])


def test_an_archive_validates_after_a_move(local_workspace, artifacts, tmp_path):
    generated = generate(local_workspace, [artifacts.model("orders").build()])
    (archive := tmp_path / "archive").mkdir()
    shutil.move(generated.folder, archive)
    assert [checked.valid for checked in validate([archive])] == [True] * 3


def test_the_schema_describes_every_field():
    schema = load_schema("run_evidence")
    Draft202012Validator.check_schema(schema)
    for struct, part in (
        (Record, schema),
        (Check, schema["$defs"]["check"]),
        (Build, schema["properties"]["build"]),
    ):
        assert {name for name, field in part["properties"].items() if field["description"]} == set(
            struct.__struct_fields__
        )


@given(mutated(FOREIGN))
def test_mutated_records(document):
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(EvidenceError):
        assert faults(Path(folder), document) or Draft202012Validator(load_schema("run_evidence")).is_valid(
            document
        )
