"""Verdicts of small runs, as short text to compare."""

import json

from evidence_tool.artifacts.run import read_run
from evidence_tool.config.load import parse_config
from evidence_tool.verdict.judge import Context, judge
from evidence_tool.verdict.observed import run_keys

DAY, NEXT_DAY = "2026-04-17", "2026-04-18"
TWO_DAYS = f"{DAY}..{NEXT_DAY}"


def judged(folders, partition=None, policy=(), sources=None, **context):
    run = read_run(folders if isinstance(folders, list) else [folders], sources)
    rules = parse_config({"policy": list(policy)}).policy
    return by_name(judge(run, Context("run", run_keys(run, partition), rules, **context)))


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
