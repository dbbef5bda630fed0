"""Each reason code: its effect, what it means and what to do. docs/reason-codes.md says more."""

from typing import NamedTuple

from evidence_tool.artifacts.model import Outcome
from evidence_tool.verdict.record import Effect

EFFECTS: tuple[Effect, ...] = ("none", "note", "block", "fail")


class Reason(NamedTuple):
    effect: Effect
    cause: str
    remedy: str
    adjustable: bool = False  # whether policy may change the effect


STALE_REMEDY = "Load the source, run `dbt source freshness`, and rebuild with its sources.json as --sources."

# A record's first reason is the one to fix first.
REASONS = {
    "recalled": Reason(
        "fail", "someone recalled it", "Fix the data and rebuild this partition, or lift the recall."
    ),
    "build_failed": Reason("fail", "the build errored", "Read dbt's error, fix the model, and rebuild."),
    "check_failed": Reason("fail", "a check found bad data", "Fix the data or the model, and rebuild."),
    "check_errored": Reason(
        "fail", "a check could not run its SQL", "Read dbt's error, fix the test, and run it again."
    ),
    "retired": Reason("block", "the dbt project no longer has it", "Use the model that replaced it."),
    "other_relation": Reason(
        "block",
        "the run built known models in another database or schema",
        "Give this target a store of its own. If the tables have moved, pass --relocate.",
    ),
    "empty_or_sampled_run": Reason(
        "block", "dbt ran with --empty or --sample", "Rebuild on the full data, without --empty or --sample."
    ),
    "run_incomplete": Reason(
        "block", "dbt did not finish: it crashed or was interrupted", "Run the build again, to its end."
    ),
    "artifacts_mismatch": Reason(
        "block",
        "manifest.json and run_results.json come from different invocations",
        "Rebuild, and generate evidence before any other dbt command, or give each its own --target-path.",
        adjustable=True,
    ),
    "upstream_failed": Reason(
        "block", "an ancestor failed", "Fix or waive the failed ancestor, then rebuild this asset."
    ),
    "build_skipped": Reason("block", "dbt skipped the build", "See why in dbt's output, and rebuild."),
    "unknown_status": Reason(
        "block", "dbt wrote a status that this tool does not know", "Upgrade evidence_tool."
    ),
    "build_not_observed": Reason(
        "block",
        "nothing shows the build",
        "Build the asset, or add the build's artifacts with another --target-dir.",
        adjustable=True,
    ),
    "changed_since_checked": Reason(
        "block", "its rows have changed since its checks ran", "Run `evidence_tool recheck` for it."
    ),
    "checks_not_run": Reason(
        "block", "no data check ran after the newest build", "Run its tests, and generate evidence again."
    ),
    "required_check_missing": Reason(
        "block",
        "a required kind of check did not run",
        "Add and run the check. `evidence_tool init` suggests checks, or policy.",
    ),
    "lakehouse_not_available": Reason(
        "block", "no Iceberg catalog answered", "Set `lakehouse` in evidence.yml, and see that it answers."
    ),
    "analytics_not_available": Reason(
        "block", "the project has no metrics", "Define metrics, or stop requiring `analytics`."
    ),
    "upstream_waived": Reason(
        "note", "an ancestor failed, and is waived", "Fix the ancestor, then rebuild this asset.", True
    ),
    "rebuild_unconfirmed": Reason(
        "note",
        "it read bad data, and its rebuild may have kept those rows",
        "Rebuild with --full-refresh, or waive it if the rows are known to be gone.",
        adjustable=True,
    ),
    "rebuilt_since_checked": Reason(
        "note",
        "the table was rebuilt whole after this partition's checks ran",
        "Run its tests for this partition again.",
        adjustable=True,
    ),
    "upstream_changed": Reason(
        "note", "it was built from rows that have been restated since", "Rebuild this partition.", True
    ),
    "unusual_volume": Reason(
        "note",
        "its row count is far outside its own past",
        "Look at the data. If the day is rightly unusual, add it to `except_dates`, and run `recheck`.",
        adjustable=True,
    ),
    "unusual_null_rate": Reason(
        "note",
        "a column's null rate is far outside its own past",
        "Look at the data. If the day is rightly unusual, add it to `except_dates`, and run `recheck`.",
        adjustable=True,
    ),
    "profile_failed": Reason(
        "note", "its profile could not be taken", "Fix the cause, and run `evidence_tool recheck`.", True
    ),
    "other_columns_failed": Reason(
        "note",
        "a check failed, in other columns than those asked about",
        "Fix it for the other columns' readers.",
    ),
    "check_warned": Reason("note", "a check warned", "Look at the data before it gets worse.", True),
    "build_warned": Reason("note", "dbt built it with a warning", "Read dbt's warning.", True),
    "checks_incomplete": Reason("note", "some data checks did not run", "Run the rest of its tests.", True),
    "partition_not_measured": Reason(
        "note",
        "only whole-table checks ran, so the partition could be empty",
        "Add run_evidence.row_count, and run it with the partition_key var.",
        adjustable=True,
    ),
    "no_checks_defined": Reason(
        "note",
        "nothing checks its data",
        "Add a test. `evidence_tool init` suggests checks, or policy.",
        True,
    ),
    "build_reused": Reason("note", "dbt reused an earlier build", "Rebuild it if it must be new.", True),
    "hook_failed": Reason("note", "a run hook failed", "Read dbt's error, and fix the hook.", True),
    "unowned_check_failed": Reason(
        "note", "a test that reads no asset failed", "Fix it, or have it ref() what it checks.", True
    ),
    "run_flags_unknown": Reason(
        "note",
        "this dbt does not record --empty or --sample",
        "Run dbt through `evidence_tool build`, which knows the flags.",
        adjustable=True,
    ),
}

RANGE_CODES = ("unusual_volume", "unusual_null_rate")  # what the learned ranges find

BUILD_FINDINGS: dict[Outcome, str] = {
    "error": "build_failed",
    "skipped": "build_skipped",
    "unfinished": "run_incomplete",
    "unknown": "unknown_status",
    "reused": "build_reused",
    "warn": "build_warned",
}
