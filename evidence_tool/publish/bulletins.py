"""What people are told of an incident, its recovery or a late consumer, in words for any chat."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from evidence_tool.common import partitions
from evidence_tool.common.text import count, join_truncated
from evidence_tool.common.times import format_time
from evidence_tool.datasets.readers import Readers
from evidence_tool.datasets.repair import Command, repair_commands, slots_of, tainted_below
from evidence_tool.publish.incidents import EXPIRED, HELD, Finding, Incident
from evidence_tool.store.triggers import Alert
from evidence_tool.store.view import LedgerView
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.build_faults import RECALLED
from evidence_tool.verdict.evaluation import USABLE
from evidence_tool.verdict.judge import Slot
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.wording import describe_reason, describe_waiver, reason_of, short_name

_MOST_NAMES, _MOST_MEASURED = 12, 50
_VERBS = {HELD: "held back", EXPIRED: "expired"}


class Bulletin(Struct):
    """One message. All of it is plain text, which may hold any character."""

    title: str
    findings: list[str]  # what was measured against which threshold, or what a person said
    facts: dict[str, str]  # by label
    commands: list[Command]  # in the order to run them


class Bulletins:
    def __init__(self, workspace: Workspace, view: LedgerView) -> None:
        self._workspace, self._view, self._evaluator = workspace, view, view.evaluator
        self._readers = Readers(view)

    def of_incident(self, finding: Finding) -> Bulletin:
        codes = sorted({code for code, _ in finding.causes})
        if finding.root is None:
            own, verb = finding.slots, _VERBS.get(codes[0], f"blocked by {codes[0]}")
        else:
            own = finding.at_root or {(finding.root, failure.key) for failure in finding.failures}
            verb = "recalled" if codes == [RECALLED] else "failed"
        tainted = tainted_below(self._view, [finding.root] if finding.root else [], finding.failures)
        blocked = finding.slots.union(slots_of(tainted, {key for _, key in own}))
        facts = self._owners(own) | {"Also blocked": _names(blocked - own)} | self._read_by(blocked)
        if not any(self._evaluator.answer(*slot).settled not in USABLE for slot in own):
            verb += ", and fixed since"
        return Bulletin(f"{_subject(own)}: {verb}", self._findings(own), facts, self._commands(own, blocked))

    def of_recovery(self, incidents: Sequence[Incident], blocked: set[Slot]) -> Bulletin:
        """`blocked` has the descendants that have not recovered with it."""
        watched = {slot for incident in incidents for slot in incident.watched}
        facts = self._owners(watched) | {"Still blocked": _names(blocked)}
        facts |= {f"{label} still affected": names for label, names in self._read_by(blocked).items()}
        more = f", but not {count(len({asset for asset, _ in blocked}), 'descendant')}" if blocked else ""
        commands = self._commands(blocked, blocked) if blocked else []
        return Bulletin(f"{_subject(watched)}: recovered{more}", self._findings(watched), facts, commands)

    def of_alerts(self, alerts: Sequence[Alert]) -> Bulletin:
        """They are of one consumer, oldest first."""
        last, spans = alerts[-1], partitions.spans([alert.partition for alert in alerts])
        return Bulletin(
            f"{last.consumer} at {join_truncated(spans)}: late",
            [f"{short_name(asset)} at {last.partition}: {reason}" for asset, reason in last.missing.items()],
            {"Deadline": format_time(last.deadline)},
            [self._workspace.command("backfill", partition=span) for span in spans],
        )

    def _findings(self, slots: Collection[Slot]) -> list[str]:
        """The same words for many partitions are given once."""
        alike: dict[str, set[Slot]] = defaultdict(set)
        for slot in sorted(slots)[:_MOST_MEASURED]:
            for line in self._lines(slot):
                alike[line].add(slot)
        return [
            line if len(sharing) == len(slots) else f"{_subject(sharing)}: {line}"
            for line, sharing in alike.items()
        ]

    def _lines(self, slot: Slot) -> list[str]:
        evaluation = self._evaluator.answer(*slot)
        codes = dict.fromkeys(taint.failure.code for taint in evaluation.faults)
        if evaluation.statement and RECALLED not in codes:
            return [reason_of(evaluation)]
        lines = [
            f"recalled {line}" if code == RECALLED else line
            for code in codes
            for line in describe_reason(evaluation, code)
        ]
        if lines and evaluation.waiver:
            lines.append(describe_waiver(evaluation.waiver))
        return lines or [reason_of(evaluation)]

    def _owners(self, slots: Iterable[Slot]) -> dict[str, str]:
        owners = {self._evaluator.knowledge.definition(asset).dataset.owner for asset, _ in slots}
        return {"Owner": join_truncated(sorted(filter(None, owners)), _MOST_NAMES) or "none declared"}

    def _read_by(self, slots: Iterable[Slot]) -> dict[str, str]:
        assets = {asset for asset, _ in slots}
        metrics = self._readers.metrics_reading(assets)
        exposures = self._readers.exposures_reading(assets, metrics)
        return {
            "Metrics": join_truncated(metrics, _MOST_NAMES),
            "Exposures": join_truncated(exposures, _MOST_NAMES),
        }

    def _commands(self, own: set[Slot], blocked: set[Slot]) -> list[Command]:
        asset, key = min(own)
        explain = self._workspace.command("explain", asset, partition=key)
        return [explain, *repair_commands(self._workspace, self._view, sorted(blocked))]


def _subject(slots: Collection[Slot]) -> str:
    """Such as `fct_orders at 2026-04-17`."""
    spans = partitions.spans([key for _, key in slots if key != WHOLE])
    return _names(slots, 3) + (f" at {join_truncated(spans)}" if spans else "")


def _names(slots: Iterable[Slot], most: int = _MOST_NAMES) -> str:
    return join_truncated(sorted({short_name(asset) for asset, _ in slots}), most)
