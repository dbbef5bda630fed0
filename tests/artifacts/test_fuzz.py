"""Mutated artifacts give schema-valid records or a clear error, and nothing else."""

import json
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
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
EVENTS = "model.shop.events"


@pytest.fixture(scope="module")
def documents(tmp_path_factory):
    project = Artifacts(tmp_path_factory.mktemp("valid")).source("raw", meta={"owner": "a", "snapshot_id": 1})
    project.microbatch("events", parents=["raw"], tests=["row_count"]).model("total", ["events"], [])
    statuses = {"events": {DAY: True, NEXT_DAY: False}, "events:row_count": {DAY: "warn"}}
    files = {path.name: path for path in project.build(statuses, partition=TWO_DAYS).iterdir()}
    files["sources.json"] = project.freshness({"raw": "warn"})
    return {name: json.loads(path.read_bytes()) for name, path in sorted(files.items())}


def generated_from(documents, folder):
    for name, document in documents.items():
        Path(folder, name).write_text(json.dumps(document))
    with warnings.catch_warnings(action="ignore"):
        return generate(Workspace(folder), [folder], sources=Path(folder, "sources.json"))


def decisions(generated):
    return {
        (record.asset_key, record.partition_key): record.downstream_decision for record in generated.assets
    }


def test_the_unmutated_artifacts_are_read(documents, tmp_path):
    found = decisions(generated_from(documents, tmp_path))
    assert (found[EVENTS, DAY], found[EVENTS, NEXT_DAY]) == ("continue_with_note", "block")


def test_mutated_artifacts(documents):
    """Most mutations touch what is optional or unread, so refusing them all would be a fault too."""
    outcomes = Counter()

    @seed(0)
    @settings(max_examples=300, database=None)
    @given(st.randoms(use_true_random=True), st.data())
    def check(random, data):
        name = random.choice(sorted(documents))
        changed = documents | {name: data.draw(mutated(documents[name]))}
        with tempfile.TemporaryDirectory() as folder:
            store = Workspace(folder).store
            try:
                generated = generated_from(changed, folder)
            except EvidenceError:
                assert not list(store.glob("*/*.json"))
                outcomes["refused"] += 1
                return
            for record in generated.records:
                SCHEMA.validate(json.loads((store / record.report_path).read_bytes()))
            assert all(render(generated) for render in (run_summary, markdown_summary, junit_xml))
        outcomes["read"] += 1
        if name == "sources.json":  # whatever it says, the batch failed
            assert decisions(generated)[EVENTS, NEXT_DAY] == "block"

    check()
    assert outcomes["read"] > outcomes.total() / 3, outcomes
    assert outcomes["refused"] > outcomes.total() / 10, outcomes
