"""A record in words: what each check measured against its threshold, and why the asset is held."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from evidence_tool.artifacts.marker import NULL_PARTITION_ROWS
from evidence_tool.artifacts.model import FRESHNESS, NULL_RATES, PRODUCER, VOLUME
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.common.text import count, join_truncated
from evidence_tool.common.times import format_time
from evidence_tool.verdict.evaluation import USABLE, Evaluation
from evidence_tool.verdict.facts import NEVER, Hold, Measured, Report
from evidence_tool.verdict.reasons import REASONS
from evidence_tool.verdict.record import Ancestor, Check, Record
from evidence_tool.verdict.taints import Grant

Figures = Mapping[str, Any]
Judged = Record | Evaluation

_UNMEASURED = {
    None: "no failures",
    "check_failed": "failed",
    "check_warned": "warned",
    "check_errored": "could not run its SQL",
    "not_run": "did not run",
    "skipped_by_dbt": "dbt skipped it",
    "before_build": "ran only before the newest build",
    "other_partition": "measured another partition",
    "unknown_status": "has a status that this tool does not know",
    "learning": "still learning: it has too little history",
    "excepted": "not judged: the date is in except_dates",
    "no_rows": "no rows",
}


def short_name(asset_key: str) -> str:
    """`fct_orders` for `model.shop.fct_orders`. Other names stay whole."""
    kind, *rest = asset_key.split(".", 2)
    return rest[1] if len(rest) == 2 and kind in ("model", "seed", "snapshot", "source") else asset_key


def describe_check(check: Check) -> str:
    """The measured values against their thresholds, or why there are none."""
    if check.kind == PRODUCER:
        return "it reported a failure, and has not reported success since"
    if check.kind == "partition_completeness" and check.scope == "table" and check.status != "passed":
        return "the run has no partition key, or the asset no partition column"
    if not check.measurements:
        return _UNMEASURED.get(check.reason, check.status)
    try:
        described = _DESCRIBERS.get(check.kind or "", _other)(check.measurements, check.thresholds or {})
        unjudged = [_UNMEASURED[check.reason]] if check.reason in ("learning", "excepted") else []
        return "; ".join([*described, *unjudged, *describe_null_partition(check.measurements)])
    except (KeyError, TypeError, ValueError, AttributeError):  # figures of another release of the package
        return "; ".join(f"{name} {value}" for name, value in check.measurements.items())


def describe_null_partition(found: Figures) -> Iterator[str]:
    if rows := found.get(NULL_PARTITION_ROWS):
        yield f"{count(rows, 'row')} in no partition (NULL partition value)"


def describe_reason(record: Judged, code: str) -> list[str]:
    """One finding, as a line for each check or ancestor behind it."""
    if behind := [check for check in record.checks if check.reason == code]:
        return [f"{check.name}: {describe_check(check)}" for check in behind]
    if isinstance(record, Evaluation) and (lines := _from_taints(record, code)):
        return lines
    if code == "upstream_failed" and record.failed_ancestors:
        return [f"{_ancestors(record.failed_ancestors, record.partition_key)} failed upstream"]
    if code == "upstream_waived":
        return [f"{_ancestors(record.waived_ancestors, record.partition_key)} failed upstream, and is waived"]
    if code == "required_check_missing" and record.missing_checks:
        return [f"policy requires {join_truncated(record.missing_checks, 5)}, which did not run"]
    if code == "checks_incomplete":
        if absent := [
            check.name for check in record.checks if not check.ran and check.kind not in (VOLUME, NULL_RATES)
        ]:
            return [f"did not run: {join_truncated(absent)}"]
        return ["its record is for the whole table, and checks measured only a partition"]
    return [REASONS[code].cause] if code in REASONS else []


def _from_taints(evaluation: Evaluation, code: str) -> list[str]:
    """What a record does not keep: who recalled or waived, and what an unconfirmed rebuild had read."""
    key = evaluation.partition_key
    if code == "recalled":
        return [f"by {taint.failure.note}" for taint in evaluation.faults if taint.failure.code == code]
    if code == "upstream_failed" and evaluation.upstream and (failure := evaluation.upstream[0].failure).note:
        return [f"{_ancestors([Ancestor(failure.asset, failure.key)], key)} was recalled by {failure.note}"]
    if code == "upstream_waived" and evaluation.waived_upstream:
        waivers = join_truncated(
            dict.fromkeys(describe_waiver(grant) for _, grant in evaluation.waived_upstream)
        )
        return [f"{_ancestors(evaluation.waived_ancestors, key)} failed upstream, and is {waivers}"]
    if code == "rebuild_unconfirmed" and evaluation.unconfirmed:
        roots = dict.fromkeys(
            Ancestor(taint.failure.asset, taint.failure.key) for taint in evaluation.unconfirmed
        )
        which = "outdated" if all(taint.outdated for taint in evaluation.unconfirmed) else "bad"
        return [f"a rebuild may have kept {which} rows from {_ancestors(list(roots), key)}"]
    if code == "upstream_changed" and evaluation.outdated:
        roots = dict.fromkeys(
            Ancestor(taint.failure.asset, taint.failure.key) for taint in evaluation.outdated
        )
        return [f"{_ancestors(list(roots), key)} was restated after this was built"]
    if code == "changed_since_checked" and (restated := describe_restatement(evaluation.version)):
        return [f"{restated}, and its checks have not run since"]
    if code == "other_columns_failed" and evaluation.elsewhere:
        failures = (taint.failure for taint in evaluation.elsewhere)
        columns = dict.fromkeys(
            f"{short_name(failure.asset)}.{name}" for failure in failures for name in failure.columns
        )
        return [f"{join_truncated(columns)} failed, which does not reach the columns read"]
    if code == "profile_failed" and evaluation.profile_failure:
        return [evaluation.profile_failure]
    return []


def describe_restatement(version: Measured | None) -> str | None:
    if version is None or version.replaced is None:
        return None
    before, rows = version.replaced.rows, count(version.rows, "row")
    counts = f"from {before:,} to {rows}" if before != version.rows else f"with other values in its {rows}"
    return f"restated {counts}, as seen at {format_time(version.first_seen)}"


def describe_waiver(grant: Grant) -> str:
    until = f" until {format_time(grant.until)}" if grant.until < NEVER else ""
    return f"waived by {grant.by}{until} ({grant.reason})"


def reason_of(evaluation: Evaluation) -> str:
    if evaluation.pending_since:
        return f"being produced since {format_time(evaluation.pending_since)}"
    if evaluation.expires_at and (
        evaluation.settled == "EXPIRED" or (evaluation.waiver and evaluation.verdict == "blocked")
    ):
        return f"expired at {format_time(evaluation.expires_at)}"
    if evaluation.waiver:
        return f"{describe_waiver(evaluation.waiver)}, despite {settled_reason(evaluation)}"
    return settled_reason(evaluation)


def settled_reason(evaluation: Evaluation) -> str:
    """Why it has its state, whatever a producer at work, a waiver or a TTL has to add."""
    statement = evaluation.statement
    said = f": {statement.reason}" if statement and statement.reason else ""
    if evaluation.settled == "NONE":
        return "no evidence"
    if isinstance(statement, Hold):
        return f"skipped by an operator{said}"
    if isinstance(statement, Report) and not statement.succeeded:
        return f"the producer failed{said}"
    if statement and evaluation.settled in USABLE and not evaluation.reason_codes:
        return f"reported ready by its producer, and not checked{said}"
    return why(evaluation)


def why(record: Judged) -> str:
    """The worst finding, in one line."""
    if record.status == "passed":
        return count([check.status for check in record.checks].count("passed"), "check") + " passed"
    code = record.reason_codes[0]
    lines = describe_reason(record, code)
    more = f" (and {len(lines) - 1} more)" if len(lines) > 1 else ""
    return f"{code}: {lines[0]}{more}" if lines else code


def _ancestors(ancestors: list[Ancestor], key: str) -> str:
    plain = (key, UNPARTITIONED) if len({ancestor.partition_key for ancestor in ancestors}) == 1 else ()
    return join_truncated(
        [
            short_name(ancestor.asset_key)
            + ("" if ancestor.partition_key in plain else f" at {ancestor.partition_key}")
            for ancestor in ancestors
        ]
    )


def _number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.6f}".rstrip("0").rstrip(".")


def _percent(rate: float) -> str:
    return f"{rate * 100:.4g}%"


def _hours(seconds: float) -> str:
    return f"{_number(round(seconds / 3600, 2))} h"


def _limits(limits: Figures, words: dict[str, str], spell: Callable[[float], str] = _number) -> str:
    given = [f"{word} {spell(limits[name])}" for name, word in words.items() if limits.get(name) is not None]
    return f" ({', '.join(given)})" if given else ""


def _bounds(limits: Figures, of: str) -> str:
    words = {"min": "at least", "max": "at most", "warn_min": "warns under", "warn_max": "warns over"}
    if limits.get(f"min_{of}") == limits.get(f"max_{of}"):
        words["min"] = "must be"
        del words["max"]
    return _limits(limits, {f"{bound}_{of}": word for bound, word in words.items()})


def _row_count(found: Figures, limits: Figures) -> Iterator[str]:
    yield count(found["output_rows"], "row") + _bounds(limits, "rows")
    if found.get("input_rows") is not None:
        ratio = "" if found.get("ratio") is None else f", ratio {_number(found['ratio'])}"
        yield count(found["input_rows"], "input row") + ratio + _bounds(limits, "ratio")


def _total(value: float | None) -> str:
    """JSON has no such numbers, so the marker leaves them out."""
    return "NaN or infinity" if value is None else _number(value)


def _manifest(found: Figures, limits: Figures) -> Iterator[str]:
    rows = count(found["actual_rows"], "row")
    if not found["manifest_entries"]:
        yield f"{rows}, and no entry in the manifest"
        return
    yield f"{rows} against {_number(found['declared_rows'] or 0)} declared"
    if "total_tolerance" in limits or "declared_total" in found:
        yield f"total {_total(found.get('actual_total'))} against {_total(found.get('declared_total'))}"
    if found.get("invalid_entries"):
        yield count(found["invalid_entries"], "invalid entry", "invalid entries")
    for fault in ("absent", "undeclared", "miscounted"):
        if found.get(f"{fault}_batches"):
            yield f"{count(found[f'{fault}_batches'], 'batch', 'batches')} {fault}"


def _duplicates(found: Figures, limits: Figures) -> Iterator[str]:
    if not found["rows"]:
        yield "no rows"
        return
    allowed = _limits({"max_surplus_rows": 0, **limits}, {"max_surplus_rows": "at most"})
    yield f"{count(found['surplus_rows'], 'surplus row')}{allowed} in {count(found['rows'], 'row')}"
    if found["repeated_keys"]:
        yield count(found["repeated_keys"], "repeated key")


def _null_rates(found: Figures, limits: Figures) -> Iterator[str]:
    if not found["rows"]:
        yield "no rows"
        return
    worst = sorted(found["rates"].items(), key=lambda item: -item[1])
    rates = (
        join_truncated([f"{column} {_percent(rate)} null" for column, rate in worst if rate]) or "no nulls"
    )
    allowed = _limits(limits, {"max_rate": "at most", "warn_rate": "warns over"}, _percent)
    yield f"{rates} in {count(found['rows'], 'row')}{allowed}"


def _completeness(found: Figures, limits: Figures) -> Iterator[str]:
    missing = [*(found.get("missing_partitions") or ()), *(found.get("missing_values") or ())]
    yield count(found["rows"], "row")
    yield f"none for {join_truncated(missing, 5)}" if missing else "nothing missing"


def _freshness(found: Figures, limits: Figures) -> Iterator[str]:
    words = {"max_age_seconds": "at most", "warn_age_seconds": "warns over"}
    yield f"{_hours(found['age_seconds'])} old{_limits(limits, words, _hours)}"


def _volume(found: Figures, limits: Figures) -> Iterator[str]:
    rows = count(found["profiled_rows"], "row")
    yield f"{rows} (expected {limits['min_rows']:,} to {limits['max_rows']:,})" if limits else rows


def _usual_null_rates(found: Figures, limits: Figures) -> Iterator[str]:
    lows, highs = limits["min_rates"], limits["max_rates"]
    rates = sorted(found["rates"].items(), key=lambda item: lows[item[0]] <= item[1] <= highs[item[0]])
    described = [
        f"{column} {_percent(rate)} null (expected {_percent(lows[column])} to {_percent(highs[column])})"
        for column, rate in rates
    ]
    yield join_truncated(described) or "no nulls"


def _other(found: Figures, limits: Figures) -> Iterator[str]:
    yield count(found["failures"], "failure")


_DESCRIBERS = {
    "row_count": _row_count,
    "manifest_consistency": _manifest,
    "duplicate_idempotency": _duplicates,
    "required_field_null_rate": _null_rates,
    "partition_completeness": _completeness,
    FRESHNESS: _freshness,
    VOLUME: _volume,
    NULL_RATES: _usual_null_rates,
}
