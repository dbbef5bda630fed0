"""The routes that write: producers' reports, holds, waivers and recalls. A repeat records nothing more."""

from collections.abc import Callable
from typing import Annotated

import msgspec
from fastapi import APIRouter, Header, HTTPException, Response

from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.datasets import listing, producers, recalls, waivers
from evidence_tool.datasets.answers import Answer
from evidence_tool.service import parameters
from evidence_tool.service.backend import Caller, Operator, Producer
from evidence_tool.service.openapi import gives
from evidence_tool.service.responses import json_response
from evidence_tool.store import requests
from evidence_tool.store.bundle import sha256
from evidence_tool.store.view import reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.definitions import EXTERNAL, Dataset

Key = Annotated[
    str | None,
    Header(
        pattern=r"^[!-~]{1,200}$",
        description="Send the same one with each attempt at a request, and it is carried out once.",
    ),
]
# What a POST does. It gives the id of the dataset that it concerns, and its answer.
Action = Callable[[Workspace], tuple[str, object]]

router = APIRouter(prefix="/v1")


@router.post("/dataset/register", openapi_extra=gives(Dataset))
async def register(caller: Producer, body: parameters.Registration, idempotency_key: Key = None) -> Response:
    """Add a dataset that dbt does not build, or describe one. Needs the role `produce`."""

    def act(workspace: Workspace) -> tuple[str, object]:
        dataset = producers.register(workspace, body.asset, **body.model_dump(exclude={"asset", "by"}))
        _require_producer_of(caller, workspace, dataset.id)
        return dataset.id, dataset

    # Without a key it is always carried out: it leaves no fact if it changes nothing.
    return await _once(caller, body, idempotency_key, act, guess_repeats=False)


@router.post("/dataset/begin", openapi_extra=gives(list[Answer]))
async def begin(caller: Producer, body: parameters.Beginning, idempotency_key: Key = None) -> Response:
    """A producer starts: the partition becomes PENDING. Needs the role `produce`."""
    return await _report(caller, body, idempotency_key, producers.begin)


@router.post("/dataset/ready", openapi_extra=gives(list[Answer]))
async def ready(caller: Producer, body: parameters.Statement, idempotency_key: Key = None) -> Response:
    """A producer has finished: READY on its word, which a strict gate refuses. Needs the role `produce`."""
    return await _report(caller, body, idempotency_key, producers.ready, body.reason)


@router.post("/dataset/fail", openapi_extra=gives(list[Answer]))
async def fail(caller: Producer, body: parameters.Statement, idempotency_key: Key = None) -> Response:
    """A producer has failed: the partition becomes FAILED. Needs the role `produce`."""
    return await _report(caller, body, idempotency_key, producers.fail, body.reason)


@router.post("/dataset/skip", openapi_extra=gives(list[Answer]))
async def skip(caller: Operator, body: parameters.Statement, idempotency_key: Key = None) -> Response:
    """An operator holds a partition back: it becomes SKIPPED. Needs the role `operate`."""
    return await _report(caller, body, idempotency_key, producers.skip, body.reason)


@router.post("/waivers", openapi_extra=gives(waivers.Waiver))
async def waive(caller: Operator, body: parameters.WaiverRequest, idempotency_key: Key = None) -> Response:
    """Let consumers use blocked data, until its failures end. Needs the role `operate`."""

    def act(workspace: Workspace) -> tuple[str, object]:
        until = parameters.moment(body.until)
        waiver = waivers.waive(
            workspace, body.asset, body.partition, by=workspace.actor, reason=body.reason, until=until
        )
        return waiver.asset, waiver

    return await _once(caller, body, idempotency_key, act)


@router.post("/recalls", openapi_extra=gives(recalls.Recalled))
async def recall(caller: Operator, body: parameters.RecallRequest, idempotency_key: Key = None) -> Response:
    """Mark released data as bad, or lift a recall. Needs the role `operate`."""

    def act(workspace: Workspace) -> tuple[str, object]:
        recalled = recalls.recall(workspace, body.asset, body.partition, reason=body.reason, lift=body.lift)
        return recalled.asset, recalled

    return await _once(caller, body, idempotency_key, act)


async def _report(
    caller: Caller,
    body: parameters.Beginning,
    key: str | None,
    report: Callable[..., list[Answer]],
    *reason: str,
) -> Response:
    def act(workspace: Workspace) -> tuple[str, object]:
        answers = report(workspace, body.asset, body.partition, *reason)
        _require_producer_of(caller, workspace, answers[0].asset)
        return answers[0].asset, answers

    def as_it_stands(workspace: Workspace, asset: str) -> object:
        """The first answer may have said `usable` of what has been recalled since."""
        with reading(workspace) as view:
            is_partitioned = view.require(asset).dataset.partitioned
        asked = body.partition if body.partition and is_partitioned else UNPARTITIONED
        return listing.show_dataset(workspace, asset, asked).partitions

    return await _once(caller, body, key, act, as_it_stands)


def _require_producer_of(caller: Caller, workspace: Workspace, asset: str) -> None:
    """A producer's word on a model could open a gate that dbt's evidence keeps shut, as a waiver does."""
    with reading(workspace) as view:
        kind = view.evaluator.knowledge.definition(asset).dataset.kind
    if kind not in (EXTERNAL, "source"):
        caller.require("operate", f"dbt builds {asset}, so this")


async def _once(
    caller: Caller,
    body: parameters.Body,
    key: str | None,
    act: Action,
    answer_again: Callable[[Workspace, str], object] | None = None,
    guess_repeats: bool = True,
) -> Response:
    """The action and the note of it are one transaction, which any error undoes."""
    if body.by is not None and body.by.strip() != caller.token.name:
        raise HTTPException(403, f"The actor is the token's name, `{caller.token.name}`. Leave out `by`.")
    fields = body.model_dump(exclude={"by"})
    digest = sha256(msgspec.json.encode([caller.request.scope["path"], fields]))

    def run(shared: Workspace) -> Response:
        with requests.one_transaction(shared) as (workspace, db):
            caller.authenticate_again(workspace)
            now = workspace.clock.now()
            earlier = requests.find(db, workspace.actor, key, digest, now) if key or guess_repeats else None
            if earlier is None:
                asset, answer = act(workspace)
                encoded = msgspec.json.encode(answer)
                requests.save(
                    db, workspace.actor, key, requests.Answered(digest, asset, encoded.decode()), now
                )
                return json_response(msgspec.Raw(encoded))
            if earlier.digest != digest:
                raise HTTPException(409, "That Idempotency-Key was used for another request. Make a new one.")
            answer = answer_again(workspace, earlier.asset) if answer_again else msgspec.Raw(earlier.answer)
            return json_response(answer, headers={"Idempotent-Replayed": "true"})

    return await caller.run("write", run)
