"""The state of one partition of one dataset, and its transitions. Pure: each returns a new value.

What was last settled is kept apart from who is producing now. So a producer that never starts can
withdraw, and evidence that arrives meanwhile is not lost.
"""

import json
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from evidence_tool.common.errors import EvidenceError

State = Literal["NONE", "PENDING", "READY", "CONSUMED", "FAILED", "SKIPPED", "EXPIRED"]
EventType = Literal["CREATE", "UPDATE", "READY", "FAIL", "EXPIRE"]
Basis = Literal["evidence", "producer", "operator"]

USABLE: tuple[State, ...] = ("READY", "CONSUMED")
EVENT_ON_ENTERING: dict[State, EventType] = {"READY": "READY", "FAILED": "FAIL", "EXPIRED": "EXPIRE"}
_DAWN = "0001-01-01T00:00:00.000000Z"


class Standing(Struct, frozen=True, gc=False):
    """A row of the ledger's states. Times are stamps."""

    asset: str
    partition: str
    settled: State = "NONE"
    basis: Basis | None = None
    status: str | None = None
    decision: str | None = None
    run_id: str | None = None
    note: str = ""
    as_of: str = ""
    run_finished_at: str = ""
    built_at: str | None = None
    expires_at: str | None = None
    waived_by: str | None = None
    waived_reason: str | None = None
    waived_until: str | None = None
    producers: str | None = None  # JSON: when each producer at work began
    mended_by: str | None = None  # JSON: see `verdict.mending`
    bad_from: str | None = None  # the last spell in which it held failed data, with an end once that is over
    bad_until: str | None = None

    @property
    def is_known(self) -> bool:
        return self.settled != "NONE" or self.producers is not None

    @property
    def mending_keys(self) -> frozenset[str]:
        return frozenset(json.loads(self.mended_by or "[]"))

    @property
    def is_unsound(self) -> bool:
        """Whether the table is known to be bad or emptied, and not merely unchecked."""
        emptied = self.decision == "dry_run_only" and self.built_at and not self.asset.startswith("seed.")
        return self.status == "failed" or bool(emptied)

    @property
    def age(self) -> tuple[str, str]:
        """Orders by the run's own time: its work on this asset, then its end."""
        return self.as_of, self.run_finished_at

    @property
    def at_work(self) -> dict[str, str]:
        return json.loads(self.producers) if self.producers else {}

    def state(self, now: str) -> State:
        if self.producers:
            return "PENDING"
        return "EXPIRED" if self.settled in USABLE and self.past_ttl(now) else self.settled

    def past_ttl(self, now: str) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def waived(self, now: str) -> bool:
        return self.waived_by is not None and (self.waived_until is None or now < self.waived_until)


def _with_producers(standing: Standing, at_work: dict[str, str]) -> Standing:
    producers = json.dumps(at_work, sort_keys=True) if at_work else None
    return standing if producers == standing.producers else replace(standing, producers=producers)


def _still_at_work(standing: Standing, started: str | None) -> dict[str, str]:
    """Finished work ends the turn of every producer that began before it: those may have been killed."""
    return {who: since for who, since in standing.at_work.items() if started is None or since > started}


def begin(standing: Standing, producer: str, now: str) -> Standing:
    return _with_producers(standing, standing.at_work | {producer: now})


def withdraw(standing: Standing, producer: str) -> Standing:
    return _with_producers(
        standing, {who: since for who, since in standing.at_work.items() if who != producer}
    )


def settle(standing: Standing, evidence: Standing, started: str | None) -> Standing:
    """The newer of the two stands. `started` is when the run began, if it built the table itself.

    Tests alone end neither a producer's turn nor an operator's skip of a table that dbt builds.
    """
    newest = standing
    if evidence.age >= standing.age:
        newest = _after(standing, evidence)
        if standing.basis == "operator" and evidence.built_at and not started:
            newest = replace(newest, settled="SKIPPED", basis="operator", note=standing.note)
    return _with_producers(newest, _still_at_work(standing, started)) if standing.producers else newest


def _after(old: Standing, new: Standing) -> Standing:
    """Keeps the last spell of bad data, so that what was built from it can still be told.

    A table's spell runs from the build that failed to the next. A source has no builds: its spell runs
    from its last good verdict to the last time that it was seen bad.
    """
    since, until = old.bad_from, old.bad_until
    if new.asset.startswith("source."):
        if new.note.startswith("check_failed") and (until or not since):
            since, until = old.as_of or _DAWN, None
        elif since and not until and new.status != "failed":
            since, until = (None, None) if old.waived_by else (since, old.as_of)
    elif old.is_unsound and not old.waived_by and (new.built_at or "") > old.as_of:
        # A failure that follows straight on another lengthens its spell.
        since, until = since if until and until == old.built_at else old.built_at or old.as_of, new.built_at
    return replace(new, bad_from=since, bad_until=until) if since else new


def report(
    standing: Standing,
    succeeded: bool,
    now: str,
    note: str,
    expires_at: str | None,
    producer: str | None = None,
) -> Standing:
    """A producer's bare word. With no `producer`, it ends the turn of all."""
    state: State = "READY" if succeeded else "FAILED"
    if not standing.producers:
        raise EvidenceError(
            f"{standing.asset} at {standing.partition} is {standing.state(now)}, "
            f"and {state} only follows PENDING. "
            "Run `evidence_tool dataset begin` first."
        )
    began = standing.at_work.get(producer or "") or max(standing.at_work.values())
    if (
        succeeded
        and standing.basis == "evidence"
        and standing.settled not in USABLE
        and standing.as_of >= began
    ):
        # Checks blocked it during the producer's own turn, and outweigh its word.
        return _with_producers(standing, _still_at_work(standing, began))
    word = Standing(
        standing.asset,
        standing.partition,
        state,
        "producer",
        status=None if succeeded else "failed",
        note=note,
        as_of=max(now, standing.as_of),
        built_at=now if succeeded else None,
        expires_at=expires_at,
    )
    return _with_producers(_after(standing, word), _still_at_work(standing, began))


def skip(standing: Standing, now: str, note: str) -> Standing:
    """The record stays attached, so that its failed checks still stand."""
    return replace(
        standing,
        settled="SKIPPED",
        basis="operator",
        note=note,
        as_of=max(now, standing.as_of),
        waived_by=None,
        waived_reason=None,
        waived_until=None,
        producers=None,
    )


def consume(standing: Standing, now: str) -> Standing:
    return replace(standing, settled="CONSUMED") if standing.state(now) == "READY" else standing


def expire(standing: Standing, now: str) -> Standing:
    return replace(standing, settled="EXPIRED") if standing.state(now) == "EXPIRED" else standing
