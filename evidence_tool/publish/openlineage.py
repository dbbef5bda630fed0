"""OpenLineage: each record is a run of a job that reads the dataset and asserts things of it."""

from datetime import datetime
from typing import Any

import msgspec

from evidence_tool.common.errors import EvidenceError, MissingExtraError
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.common.times import Clock
from evidence_tool.config.settings import OpenLineageSettings
from evidence_tool.publish.http import Http
from evidence_tool.publish.notices import Notice
from evidence_tool.publish.selection import Selection
from evidence_tool.publish.target import Target
from evidence_tool.verdict.record import Check, Record
from evidence_tool.verdict.wording import describe_check
from evidence_tool.version import __version__

try:
    from openlineage.client.client import Event, OpenLineageClient
    from openlineage.client.event_v2 import InputDataset, Job, Run, RunEvent, RunState
    from openlineage.client.generated import data_quality_assertions_dataset as assertions
    from openlineage.client.generated import data_quality_metrics_input_dataset as metrics
    from openlineage.client.generated.base import InputDatasetFacet
    from openlineage.client.generated.dataset_version_dataset import DatasetVersionDatasetFacet
    from openlineage.client.generated.tags_run import TagsRunFacet, TagsRunFacetFields
    from openlineage.client.serde import Serde
    from openlineage.client.transport.transport import Transport
    from openlineage.client.uuid import generate_static_uuid
except ImportError as error:
    raise MissingExtraError("Publishing to OpenLineage", "openlineage") from error

_PRODUCER = f"urn:evidence-tool:{__version__}"
_ENDINGS = {"ready": RunState.COMPLETE, "failed": RunState.FAIL, "skipped": RunState.ABORT}
_STATUSES = {"passed": "pass", "warning": "fail", "failed": "fail", "skipped": "skip"}


class _Transport(Transport):
    """The client's own follows redirects, and quotes the address in its errors."""

    kind = "evidence_tool"

    def __init__(self, http: Http, endpoint: str) -> None:
        self._http, self._endpoint = http, endpoint

    def emit(self, event: Event) -> None:
        self._http.request("POST", self._endpoint, Serde.to_json(event).encode())


class OpenLineage(Target[OpenLineageSettings]):
    kinds = tuple(_ENDINGS)
    starts_work = False
    needs_record = True

    def __init__(self, settings: OpenLineageSettings, selection: Selection, clock: Clock) -> None:
        super().__init__(settings, selection, clock)
        transport = _Transport(self.http, settings.endpoint)
        try:
            self._client = OpenLineageClient(transport=transport)
        except (ValueError, TypeError, AttributeError):
            raise EvidenceError(
                "The OpenLineage client cannot read its settings. Check openlineage.yml and $OPENLINEAGE_*."
            ) from None
        if self._client.transport is not transport:
            raise EvidenceError("$OPENLINEAGE_DISABLED would have the client drop every event. Unset it.")

    def send(self, notice: Notice) -> None:
        record, dataset, settings = notice.record, notice.dataset, self.settings
        learnt = datetime.fromisoformat(notice.at)
        run_id = str(
            generate_static_uuid(record.finished_at if record else learnt, notice.idempotency_key.encode())
        )
        job = Job(settings.namespace or dataset.namespace, f"{dataset.id}.evidence")
        name = self.selection.names.get(dataset.id) or (record or dataset).relation or dataset.id
        judged = bare = InputDataset(settings.dataset_namespace, name)
        if record:
            version = DatasetVersionDatasetFacet(_version(record, dataset.kind), producer=_PRODUCER)
            judged = InputDataset(bare.namespace, name, _quality(record), facets={"version": version})
        # A withdrawal or a return is a run of its own, later than the one whose verdict it replaces.
        start, end = (
            (record.started_at, record.finished_at) if record and not notice.revised else (learnt, learnt)
        )
        for state, moment, table in ((RunState.START, start, bare), (_ENDINGS[notice.kind], end, judged)):
            run = Run(run_id, {"tags": _tags(notice)})
            self._client.emit(
                RunEvent(
                    eventType=state,
                    eventTime=moment.isoformat(),
                    producer=_PRODUCER,
                    run=run,
                    job=job,
                    inputs=[table],
                )
            )


def _tags(notice: Notice) -> TagsRunFacet:
    tags = [
        TagsRunFacetFields(name, ",".join(value) if isinstance(value, list) else str(value), "INTEGRATION")
        for name, value in notice.facts.items()
    ]
    return TagsRunFacet(tags, producer=_PRODUCER)


def _version(record: Record, kind: str) -> str:
    """The table's own snapshot, else the run that judged it."""
    return (record.source_snapshot_id if kind == "source" else record.output_snapshot_id) or record.run_id


def _quality(record: Record) -> dict[str, InputDatasetFacet]:
    facets: dict[str, InputDatasetFacet] = {}
    if record.checks:
        facets["dataQualityAssertions"] = assertions.DataQualityAssertionsDatasetFacet(
            [_assertion(check) for check in record.checks], producer=_PRODUCER
        )
    columns = {name: metrics.ColumnMetrics(nullCount=nulls) for name, nulls in _null_counts(record).items()}
    if columns or record.output_row_count is not None:
        facets["dataQualityMetrics"] = metrics.DataQualityMetricsInputDatasetFacet(
            columnMetrics=columns, rowCount=record.output_row_count, producer=_PRODUCER
        )
    return facets


def _assertion(check: Check) -> assertions.Assertion:
    return assertions.Assertion(
        assertion=check.kind or check.name,
        name=check.name,
        success=check.status == "passed",
        status="error" if check.reason == "check_errored" else _STATUSES[check.status],
        severity={"warning": "warn", "failed": "error"}.get(check.status, check.severity),
        description=describe_check(check),
        expected=msgspec.json.encode(check.thresholds).decode() if check.thresholds else None,
        actual=msgspec.json.encode(check.measurements).decode() if check.measurements else None,
    )


def _null_counts(record: Record) -> dict[str, Any]:
    """Only those that were counted over just the record's rows."""
    counts: dict[str, Any] = {}
    for check in record.checks:
        nulls = (check.measurements or {}).get("nulls")
        own_rows = (check.scope == "partition") == (record.partition_key != UNPARTITIONED)
        if isinstance(nulls, dict) and own_rows and not check.filtered and not check.measured_partition:
            counts |= nulls
    return counts


TARGET = OpenLineage
