"""The routes that only read: the gate, explanations, metric trust, datasets and events."""

from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, TypeVar

import anyio
from fastapi import APIRouter, Query, Response

from evidence_tool.common import limits, partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import Clock, parse_seconds
from evidence_tool.datasets import gate as gating
from evidence_tool.datasets import listing
from evidence_tool.datasets import trust as trusting
from evidence_tool.datasets.answers import Answer
from evidence_tool.datasets.waiting import Wait
from evidence_tool.review import explain as explaining
from evidence_tool.service import parameters
from evidence_tool.service.backend import Caller, Lane, Reader, needs
from evidence_tool.service.messages import DatasetPage, EventPage, PartitionPage
from evidence_tool.service.openapi import gives
from evidence_tool.service.parameters import moment
from evidence_tool.service.responses import json_response
from evidence_tool.store.workspace import Workspace

T = TypeVar("T")
C = TypeVar("C")

_QUICK_ANSWERS = 50

router = APIRouter(prefix="/v1")


@router.get("/gate", openapi_extra=gives(list[Answer]))
async def gate(
    caller: Annotated[Caller, needs("read", ["asset"])], query: Annotated[parameters.GateQuery, Query()]
) -> Response:
    """May these assets be consumed? The status is 200 for a no too: consume only if each is `usable`."""
    size = _answers(len(query.asset), query.partition, limits.ANSWERS_IN_REQUEST)
    as_of, waiting = moment(query.as_of), Wait(Clock(), _wait(query))
    is_slow = size > _QUICK_ANSWERS or as_of or query.columns or any(map(gating.is_reader, query.asset))
    lane: Lane = "slow" if is_slow else "quick"

    def ask(workspace: Workspace) -> list[Answer]:
        if query.wait:
            caller.authenticate_again(workspace)
        return gating.gate(
            workspace,
            query.asset,
            query.partition,
            strict=query.strict,
            as_of=as_of,
            columns=query.columns,
            promoted=query.promoted,
        )

    while (answers := await caller.run(lane, lambda view: waiting.ask(lambda: ask(view)))) is None:
        await anyio.sleep(waiting.pause)  # here, so that a wait takes no thread
        if await caller.request.is_disconnected():
            raise EvidenceError("The client has stopped waiting.")
    return json_response(answers)


@router.get("/explain", openapi_extra=gives(explaining.Explanation))
async def explain(caller: Reader, query: Annotated[parameters.ExplainQuery, Query()]) -> Response:
    """Why an asset has its decision, what that affects, and what to run next."""

    def ask(workspace: Workspace) -> explaining.Explanation:
        return explaining.explain(workspace, query.asset, query.partition, as_of=moment(query.as_of))

    return json_response(await caller.run("slow", ask))


@router.get("/trust", openapi_extra=gives(list[trusting.MetricTrust]))
async def trust(
    caller: Annotated[Caller, needs("read", ["metric"])], query: Annotated[parameters.TrustQuery, Query()]
) -> Response:
    """May these metrics, or all, be used for a partition?"""
    most = limits.ANSWERS_IN_REQUEST if query.metric else limits.PARTITIONS_OF_ALL_METRICS
    _answers(len(query.metric) or 1, query.partition, most)

    def ask(workspace: Workspace) -> list[trusting.MetricTrust]:
        return trusting.trust(
            workspace,
            None,
            query.metric,
            query.partition,
            strict=query.strict,
            as_of=moment(query.as_of),
            by_column=query.by_column,
        )

    return json_response(await caller.run("slow", ask))


@router.get("/datasets", openapi_extra=gives(DatasetPage))
async def list_datasets(caller: Reader, query: Annotated[parameters.DatasetsQuery, Query()]) -> Response:
    """Each dataset, with its state at the partition, or by default at its last one."""

    def ask(workspace: Workspace) -> DatasetPage:
        found = listing.list_datasets(
            workspace, query.partition, query.namespace, after=query.after, limit=query.limit + 1
        )
        return DatasetPage(*_page(found, query.limit, lambda listed: listed.dataset.id))

    return json_response(await caller.run("slow", ask))


@router.get("/dataset", openapi_extra=gives(PartitionPage))
async def show_dataset(caller: Reader, query: Annotated[parameters.DatasetQuery, Query()]) -> Response:
    """One dataset, and the state of each partition."""

    def ask(workspace: Workspace) -> PartitionPage:
        found = listing.show_dataset(
            workspace, query.asset, query.partition, after=query.after, limit=query.limit + 1
        )
        return PartitionPage(
            found.dataset, *_page(found.partitions, query.limit, lambda state: state.partition)
        )

    return json_response(await caller.run("slow", ask))


@router.get("/events", openapi_extra=gives(EventPage))
async def list_events(caller: Reader, query: Annotated[parameters.EventsQuery, Query()]) -> Response:
    """The first events after a cursor, or without one the newest. Ids are in the order of commit."""

    def ask(workspace: Workspace) -> EventPage:
        found = listing.list_events(
            workspace, query.asset, query.partition, query.limit + 1, after=query.after, before=query.before
        )
        step = -1 if query.after is None else 1
        events, cursor = _page(found[::step], query.limit, lambda event: event.id)
        return EventPage(events[::step], cursor)

    return json_response(await caller.run("slow", ask))


def _page(found: list[T], limit: int, cursor_of: Callable[[T], C]) -> tuple[list[T], C | None]:
    """`found` has one item too many if there is another page."""
    return found[:limit], cursor_of(found[limit - 1]) if len(found) > limit else None


def _answers(names: int, partition: str | None, most: int) -> int:
    if (size := names * len(partitions.expand(partition))) > most:
        raise EvidenceError(
            f"This asks for {size:,} answers, and the limit of one request is {most:,}. Shorten the range."
        )
    return size


def _wait(query: parameters.GateQuery) -> timedelta:
    wait = timedelta() if query.wait is None else parse_seconds(query.wait)
    if wait.total_seconds() > limits.WAIT_SECONDS:
        raise EvidenceError(f"`wait` is over the limit of {limits.WAIT_SECONDS} seconds. Ask again instead.")
    if wait and query.as_of:
        raise EvidenceError("The past does not change, so `wait` makes no sense with `as_of`. Leave one out.")
    return wait
