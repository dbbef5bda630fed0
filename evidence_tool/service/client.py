"""The service, with a method for each function that has a route. Each takes and gives what that does."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from evidence_tool.common import limits, partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import Clock
from evidence_tool.datasets.answers import Answer
from evidence_tool.datasets.listing import Listed
from evidence_tool.datasets.waiting import Wait
from evidence_tool.datasets.waivers import Waiver
from evidence_tool.service.connection import ANSWER_SECONDS, Connection
from evidence_tool.service.messages import DatasetPage, EventPage, PartitionPage
from evidence_tool.store.states import Event
from evidence_tool.verdict.definitions import Dataset

if TYPE_CHECKING:  # these load the lineage package, which the gate does without
    from evidence_tool.datasets.recalls import Recalled
    from evidence_tool.datasets.trust import MetricTrust
    from evidence_tool.review.explain import Explanation

_GATE_SECONDS = 30  # for an answer about the present


class Client:
    """`token` defaults to $EVIDENCE_TOKEN. An `actor` that is given must be the token's name."""

    def __init__(
        self, url: str, token: str | None = None, *, actor: str | None = None, clock: Clock | None = None
    ) -> None:
        self._service, self._clock = Connection(url, token), clock or Clock()
        self.actor = (actor or "").strip()

    def gate(
        self,
        assets: Sequence[str] | str,
        partition: str | None = None,
        *,
        strict: bool = False,
        wait: timedelta | None = None,
        on_wait: Callable[[list[Answer]], None] | None = None,
        as_of: datetime | None = None,
        columns: Sequence[str] | str | None = None,
        promoted: bool = False,
    ) -> list[Answer]:
        """A wait outlasts an outage of the service. If it ends during one, that is an error."""
        names, keys = [assets] if isinstance(assets, str) else list(assets), partitions.expand(partition)
        if not names:
            raise EvidenceError("The gate needs an asset. Name at least one.")
        if wait and as_of:
            raise EvidenceError(
                "The past does not change, so --wait makes no sense with --as-of. Leave one out."
            )

        def ask() -> list[Answer]:
            answers = self._service.get(
                "/v1/gate",
                list[Answer],
                ANSWER_SECONDS if as_of or columns else _GATE_SECONDS,
                asset=names,
                partition=partition,
                strict=strict,
                as_of=as_of,
                columns=columns if columns is None or isinstance(columns, str) else ",".join(columns),
                promoted=promoted,
            )
            # All of no answers would be a yes.
            if [answer.partition for answer in answers] != keys * len(names):
                raise self._service.unexpected()
            return answers

        waiting = Wait(self._clock, wait, on_wait)
        while (answers := waiting.ask(ask)) is None:
            self._clock.sleep(waiting.pause)
        return answers

    def explain(
        self, asset: str, partition: str | None = None, *, as_of: datetime | None = None
    ) -> "Explanation":
        from evidence_tool.review.explain import Explanation

        return self._service.get("/v1/explain", Explanation, asset=asset, partition=partition, as_of=as_of)

    def trust(
        self,
        metrics: Sequence[str] = (),
        partition: str | None = None,
        *,
        strict: bool = False,
        as_of: datetime | None = None,
        by_column: bool = False,
    ) -> "list[MetricTrust]":
        from evidence_tool.datasets.trust import MetricTrust

        found = self._service.get(
            "/v1/trust",
            list[MetricTrust],
            metric=metrics,
            partition=partition,
            strict=strict,
            as_of=as_of,
            by_column=by_column,
        )
        if not found or (metrics and len(found) != len(metrics) * len(partitions.expand(partition))):
            raise self._service.unexpected()
        return found

    def list_datasets(self, partition: str | None = None, namespace: str | None = None) -> list[Listed]:
        found, after = list[Listed](), None
        while True:
            page = self._service.get(
                "/v1/datasets",
                DatasetPage,
                partition=partition,
                namespace=namespace,
                after=after,
                limit=limits.PAGE_ITEMS,
            )
            found += page.datasets
            if (after := page.next) is None:
                return found

    def show_dataset(self, name: str, partition: str | None = None) -> Listed:
        found, after = list[Answer](), None
        while True:
            page = self._service.get(
                "/v1/dataset",
                PartitionPage,
                asset=name,
                partition=partition,
                after=after,
                limit=limits.PAGE_ITEMS,
            )
            found += page.partitions
            if (after := page.next) is None:
                return Listed(page.dataset, found)

    def list_events(
        self, name: str | None = None, partition: str | None = None, limit: int | None = None
    ) -> list[Event]:
        found, before = list[Event](), None
        while True:
            size = limits.PAGE_ITEMS if limit is None else min(limit - len(found), limits.PAGE_ITEMS)
            page = self._service.get(
                "/v1/events", EventPage, asset=name or None, partition=partition, before=before, limit=size
            )
            found = page.events + found
            if (before := page.next) is None or len(found) == limit:
                return found

    def register(
        self,
        name: str,
        *,
        namespace: str | None = None,
        owner: str | None = None,
        description: str | None = None,
        relation: str | None = None,
        columns: Mapping[str, str | None] | None = None,
        partitioned: bool | None = None,
    ) -> Dataset:
        return self._service.post(
            "/v1/dataset/register",
            Dataset,
            asset=name,
            by=self.actor or None,
            namespace=namespace,
            owner=owner,
            description=description,
            relation=relation,
            columns=dict(columns or {}),
            partitioned=partitioned,
        )

    def begin(self, name: str, partition: str | None = None) -> list[Answer]:
        return self._report("begin", name, partition)

    def ready(self, name: str, partition: str | None = None, reason: str = "") -> list[Answer]:
        return self._report("ready", name, partition, reason)

    def fail(self, name: str, partition: str | None = None, reason: str = "") -> list[Answer]:
        return self._report("fail", name, partition, reason)

    def skip(self, name: str, partition: str | None = None, reason: str = "") -> list[Answer]:
        return self._report("skip", name, partition, reason)

    def _report(self, step: str, name: str, partition: str | None, reason: str | None = None) -> list[Answer]:
        return self._service.post(
            f"/v1/dataset/{step}",
            list[Answer],
            asset=name,
            partition=partition,
            reason=reason,
            by=self.actor or None,
        )

    def waive(
        self, asset: str, partition: str, *, by: str | None = None, reason: str, until: datetime | None = None
    ) -> Waiver:
        return self._service.post(
            "/v1/waivers",
            Waiver,
            asset=asset,
            partition=partition,
            by=by or self.actor or None,
            reason=reason,
            until=until,
        )

    def recall(
        self,
        asset: str,
        partition: str | None = None,
        *,
        by: str | None = None,
        reason: str,
        lift: bool = False,
    ) -> "Recalled":
        from evidence_tool.datasets.recalls import Recalled

        return self._service.post(
            "/v1/recalls",
            Recalled,
            asset=asset,
            partition=partition,
            by=by or self.actor or None,
            reason=reason,
            lift=lift,
        )

    def report_page(self, partition: str | None = None, *, as_of: datetime | None = None) -> str:
        return self._service.page("/report", partition=partition, as_of=as_of)

    def lineage_page(self, partition: str | None = None, *, redact_sql: bool = False) -> str:
        return self._service.page("/lineage", partition=partition, redact_sql=redact_sql)
