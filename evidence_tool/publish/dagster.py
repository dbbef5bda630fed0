"""Dagster: check results for every verdict, and a materialization only for what is ready."""

from collections.abc import Mapping

from evidence_tool.common import partitions
from evidence_tool.config.settings import DagsterSettings
from evidence_tool.publish.errors import UnavailableError
from evidence_tool.publish.http import header_text
from evidence_tool.publish.notices import Notice
from evidence_tool.publish.target import Target
from evidence_tool.verdict.definitions import EXTERNAL, Dataset
from evidence_tool.verdict.record import Check
from evidence_tool.verdict.wording import describe_check

RELEASE_CHECK = "evidence_release"


class Dagster(Target[DagsterSettings]):
    kinds = ("ready", "failed", "skipped", "expired")

    def use_token(self, token: str) -> None:
        self.http.headers["Dagster-Cloud-Api-Token"] = header_text(token)

    def send(self, notice: Notice) -> None:
        """The materialization goes last: it can start runs, and is then the least likely to be repeated."""
        record, ready = notice.record, notice.kind == "ready"
        released = ready and record is not None and record.downstream_decision == "release"
        self._report_check(notice, RELEASE_CHECK, released, not ready, notice.facts)
        for check in record.checks if record else ():
            # Dagster knows only passed and failed, so a check that did not run is a failed warning.
            passed, blocking = check.status == "passed", check.status == "failed"
            self._report_check(notice, check.name, passed, blocking, _check_facts(notice, check))
        if ready:
            # dbt does not build a source or an ephemeral model: it only looks at them.
            built = notice.dataset.has_build or notice.dataset.kind == EXTERNAL
            event = "materialization" if built else "observation"
            metadata = notice.facts
            if record and record.output_row_count is not None:
                rows = "dagster/partition_row_count" if notice.partitioned else "dagster/row_count"
                metadata[rows] = record.output_row_count
            version = notice.idempotency_key
            self._report(event, notice, description=notice.reason, data_version=version, metadata=metadata)

    def _report_check(
        self, notice: Notice, name: str, passed: bool, blocking: bool, facts: Mapping[str, object]
    ) -> None:
        result = {"check_name": name, "passed": passed, "severity": "ERROR" if blocking else "WARN"}
        try:
            self._report("check", notice, **result, metadata=facts)
        except UnavailableError as error:
            if error.status != 500 or not notice.partitioned:
                raise
            # Outside a run, Dagster takes one result of a check for each partition, and fails on the next.
            metadata = {**facts, "partition_key": notice.partition}
            self._report("check", notice, **result, metadata=metadata, partition=None)

    def _report(self, event: str, notice: Notice, **fields: object) -> None:
        partition = _partition(notice.partition) if notice.partitioned else None
        body = {"asset_key": self._key(notice.dataset), "partition": partition, **fields}
        self.http.post(f"report_asset_{event}/", body, dict)

    def _key(self, dataset: Dataset) -> list[str]:
        if given := self.selection.names.get(dataset.id):
            return given.split("/")
        if dataset.kind == EXTERNAL:  # its bare name could be a model's
            return [dataset.namespace, dataset.name]
        return list(dataset.dagster_key) or [dataset.name]


def _check_facts(notice: Notice, check: Check) -> dict[str, object]:
    facts = {
        "status": check.status,
        "finding": describe_check(check),
        "scope": check.scope,
        "measurements": check.measurements,
        "thresholds": check.thresholds,
        "run_id": notice.record and notice.record.run_id,
    }
    return {name: value for name, value in facts.items() if value}


def _partition(key: str) -> str:
    """The key as Dagster's hourly, daily and monthly partitions spell it by default."""
    period = partitions.period_of(key)
    if period is None:
        return key
    return period.start.strftime("%Y-%m-%d-%H:%M" if period.grain == "hour" else "%Y-%m-%d")


TARGET = Dagster
