"""Mutated artifacts give schema-valid records or a clear error, and nothing else."""

import json
import tempfile
import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from evidence_tool import EvidenceError, Workspace, generate
from evidence_tool.common.schemas import load_schema
from evidence_tool.render.junit import junit_xml
from evidence_tool.render.markdown import markdown_summary
from evidence_tool.render.summary import run_summary
from tests.support.artifacts import Artifacts
from tests.support.mutations import mutated
from tests.support.verdicts import DAY, NEXT_DAY, TWO_DAYS

SCHEMA = Draft202012Validator(load_schema("run_evidence"))


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    project = Artifacts(tmp_path_factory.mktemp("valid")).source("raw", meta={"owner": "a", "snapshot_id": 1})
    project.microbatch("events", parents=["raw"], tests=["row_count"]).model("total", ["events"], [])
    statuses = {"events": {DAY: True, NEXT_DAY: False}, "events:row_count": {DAY: "warn"}}
    files = {path.name: path for path in project.build(statuses, partition=TWO_DAYS).iterdir()}
    files["sources.json"] = project.freshness({"raw": "warn"})
    return {name: json.loads(path.read_bytes()) for name, path in sorted(files.items())}


@settings(max_examples=300)
@given(st.data())
def test_mutated_artifacts(documents, data):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        name = data.draw(st.sampled_from(sorted(documents)))
        for own, document in (documents | {name: data.draw(mutated(documents[name]))}).items():
            Path(folder, own).write_text(json.dumps(document))
        workspace = Workspace(folder)
        try:
            generated = generate(workspace, [folder], sources=Path(folder, "sources.json"))
        except EvidenceError:
            assert not list(workspace.store.glob("*/*.json"))
            return
        for record in generated.records:
            SCHEMA.validate(json.loads((workspace.store / record.report_path).read_bytes()))
        assert all(render(generated) for render in (run_summary, markdown_summary, junit_xml))
