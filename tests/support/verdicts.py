"""Verdicts of small runs, as short text to compare."""

import json

from evidence_tool.artifacts.run import read_run
from evidence_tool.config.load import parse_config
from evidence_tool.verdict.definitions import define_project
from evidence_tool.verdict.evaluator import Evaluator
from evidence_tool.verdict.judge import Context, RecordWriter, works_by_slot
from evidence_tool.verdict.observed import run_keys
from evidence_tool.verdict.works import RunContext, works_of

DAY, NEXT_DAY = "2026-04-17", "2026-04-18"
TWO_DAYS = f"{DAY}..{NEXT_DAY}"


def judged(folders, partition=None, policy=(), sources=None, **context):
    """The records that one run gets where nothing else is known, with no ledger."""
    run = read_run(folders if isinstance(folders, list) else [folders], sources)
    keys = run_keys(run, partition)
    definitions = define_project(run.project, parse_config({"policy": list(policy)}).policy)
    writer = RecordWriter(run, Context("run", keys, **context), lambda *_: None)
    works = works_of(run, RunContext("run", keys, writer.missing_dependencies), definitions)
    evaluator = Evaluator.of(definitions.values(), works, run.finished)
    records = [
        writer.record(evaluator.evaluate(*slot), slot_works)
        for slot, slot_works in works_by_slot(works).items()
    ]
    return by_name([*records, *writer.dependencies.values()])


def by_name(records):
    """`orders`, or `orders@2026-04-17` for a partition."""
    return {
        record.asset_key.rpartition(".")[2]
        + f"@{record.partition_key}".removesuffix("@unpartitioned"): record
        for record in records
    }


def told(record):
    return " ".join([record.status, str(record.downstream_decision), *record.reason_codes])


def edit_json(path, change):
    document = json.loads(path.read_bytes())
    change(document)
    path.write_text(json.dumps(document))
