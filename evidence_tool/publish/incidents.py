"""From many blocked partitions to their few root causes, and when each of those has recovered."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import msgspec
from msgspec import Struct, field

from evidence_tool.common.times import stamp
from evidence_tool.store.announcing import KINDS
from evidence_tool.store.bundle import sha256
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.ancestry import reachable
from evidence_tool.verdict.build_faults import RECALLED
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import USABLE, Evaluation
from evidence_tool.verdict.facts import Hold
from evidence_tool.verdict.judge import Slot
from evidence_tool.verdict.table import TableState
from evidence_tool.verdict.taints import Failure

HELD, EXPIRED = "held", "expired"  # as reason codes, for the two blocks that have none


class Incident(Struct):
    """What one message told of: failures of one dataset, or another reason that blocks some datasets."""

    id: str
    kind: str  # failed, skipped or expired
    root: str | None  # the dataset that failed. None where nothing did, as when checks did not run
    causes: set[tuple[str, str]]  # each a reason code, and its check if it has one
    keys: set[str]  # of its failures, see `key_of`
    watched: set[Slot]  # it has recovered when all of these are usable
    channel: str


class Finding(Struct):
    """The partitions that are blocked for one reason."""

    kind: str
    root: str | None
    causes: set[tuple[str, str]] = field(default_factory=set)
    failures: set[Failure] = field(default_factory=set)
    slots: set[Slot] = field(default_factory=set)

    @property
    def at_root(self) -> set[Slot]:
        return {slot for slot in self.slots if slot[0] == self.root}

    def belongs_with(self, other: "Finding") -> bool:
        """Failures of one dataset are one incident if they are of the same check or the same partition."""
        return bool(self.root and (self.causes & other.causes or self.at_root & other.at_root))

    def as_incident(self, channel: str) -> Incident:
        """If the root has been fixed already, what it left blocked is watched."""
        keys, watched = set(map(key_of, self.failures)), self.at_root or self.slots
        own_id = _digest([sorted(keys), sorted(self.causes), sorted(watched)])
        return Incident(own_id, self.kind, self.root, self.causes, keys, watched, channel)


def key_of(failure: Failure) -> str:
    """The same for all the partitions that one result, or one recall, made fail, and while that repeats."""
    return _digest([failure.asset, failure.code, failure.check, stamp(failure.first_seen)])


def _digest(value: object) -> str:
    return sha256(msgspec.json.encode(value))[:32]


class Incidents:
    """One target's open incidents, as one view of the ledger changes them."""

    def __init__(
        self,
        view: LedgerView,
        standing: Iterable[Incident],
        channel_for: Callable[[Definition], str],
        was_told: Callable[[str], bool],
    ) -> None:
        """`was_told` knows the keys of the failures in earlier messages."""
        self._view, self._evaluator = view, view.evaluator
        self._channel_for, self._was_told = channel_for, was_told
        self._open = {incident.id: incident for incident in standing}
        self.extended: dict[str, Incident] = {}  # those that now cover more, which is no news

    def take_recovered(self, changed: set[str]) -> list[list[Incident]]:
        """Those that have ended, of one dataset or reason together. `changed` has the assets with events."""
        ended: dict[object, list[Incident]] = defaultdict(list)
        for incident in list(self._open.values()):
            is_touched = any(self._id(asset) in changed for asset, _ in incident.watched)
            if is_touched and has_recovered(self._view, incident):
                ended[incident.root or min(incident.causes), incident.channel].append(incident)
                del self._open[incident.id]
        return list(ended.values())

    def take_new(self, slots: Iterable[Slot]) -> list[tuple[Finding, Incident]]:
        """The root causes of those that are blocked now, less what an earlier message told of."""
        by_root: dict[str | None, list[Finding]] = defaultdict(list)
        for finding in self._by_cause(slots):
            if not self._is_known(finding):
                others = by_root[finding.root]
                for other in [other for other in others if finding.belongs_with(other)]:
                    others.remove(other)
                    finding.causes |= other.causes
                    finding.failures |= other.failures
                    finding.slots |= other.slots
                others.append(finding)
        found = (finding for findings in by_root.values() for finding in findings)
        return [(finding, finding.as_incident(self._channel(finding))) for finding in found]

    def _by_cause(self, slots: Iterable[Slot]) -> list[Finding]:
        slots = sorted(slots)
        self._evaluator.knowledge.load_slots(slots)
        found: dict[object, Finding] = {}
        for slot in slots:
            evaluation = self._evaluator.evaluate(*slot, quiet=True)
            definition = self._evaluator.knowledge.definition(slot[0])
            if (kind := KINDS.get(evaluation.settled, "ready")) == "ready" or definition.retired:
                continue
            failures = _root_failures(evaluation, self._evaluator.knowledge.state(slot[0]))
            for failure in failures:
                cause = (failure.code, failure.check)
                finding = found.setdefault(
                    key_of(failure), Finding("failed", self._id(failure.asset), {cause})
                )
                finding.failures.add(failure)
                finding.slots.add(slot)
            if code := _other_cause(evaluation, bool(failures)):
                alike = (code, self._channel_for(definition))
                found.setdefault(alike, Finding(kind, None, {(code, "")})).slots.add(slot)
        return list(found.values())

    def _is_known(self, finding: Finding) -> bool:
        """It also takes from the finding the partitions that an open incident has for the same reason."""
        keys = set(map(key_of, finding.failures))
        alike = [
            incident
            for incident in self._open.values()
            if incident.root == finding.root and finding.causes <= incident.causes
        ]
        if finding.root is None:
            finding.slots -= {slot for incident in alike for slot in incident.watched}
            return not finding.slots
        at_root = finding.at_root
        for incident in alike:
            if keys <= incident.keys or (at_root and at_root <= incident.watched):
                if not (keys <= incident.keys and at_root <= incident.watched):
                    incident.keys |= keys
                    incident.watched |= at_root
                    self.extended[incident.id] = incident
                return True
        # What was built from a root that has recovered stays blocked, and that is no second incident.
        return not at_root and all(map(self._was_told, keys))

    def _channel(self, finding: Finding) -> str:
        return self._channel_for(self._evaluator.knowledge.definition(finding.root or min(finding.slots)[0]))

    def _id(self, asset: str) -> str:
        return self._evaluator.knowledge.definition(asset).id


def _root_failures(evaluation: Evaluation, table: TableState) -> list[Failure]:
    """A check that fails on rows from a failed ancestor is taken for a symptom. A recall never is."""
    by_policy = (fault.taint for fault in table.faults if fault.by_policy)
    own = [taint.failure for taint in evaluation.faults]
    own += [taint.failure for taint in by_policy if taint.reaches(evaluation.partition_key)]
    if evaluation.upstream:
        own = [failure for failure in own if failure.code == RECALLED]
    # A waiver of the ancestor does not build what dbt skipped because of it.
    waived = [taint for taint, _ in evaluation.waived_upstream if "build_skipped" in evaluation.reason_codes]
    return own + [taint.failure for taint in (*evaluation.upstream, *waived)]


def _other_cause(evaluation: Evaluation, has_failures: bool) -> str | None:
    if isinstance(evaluation.statement, Hold):
        return HELD
    if has_failures:
        return None
    return EXPIRED if evaluation.settled == "EXPIRED" else evaluation.reason_codes[0]


def has_recovered(view: LedgerView, incident: Incident) -> bool:
    """A waiver is no recovery, and neither is a rebuild that is under way or has not been tested."""
    view.evaluator.knowledge.load_slots(incident.watched)
    return all(
        view.evaluator.answer(asset, key).state in USABLE
        for asset, key in incident.watched
        if not view.evaluator.knowledge.definition(asset).retired
    )


def still_blocked(view: LedgerView, slots: set[Slot]) -> Iterator[Slot]:
    """The descendants that are blocked at these partitions, or by a failure that these assets had."""
    knowledge = view.evaluator.knowledge
    roots, keys = {knowledge.definition(asset).id for asset, _ in slots}, {key for _, key in slots}
    below = [
        asset for asset in reachable(view.graph.children, roots) if not knowledge.definition(asset).retired
    ]
    knowledge.load(below, keys)
    for asset in below:
        inherited = {
            taint.key
            for taint in knowledge.state(asset).inherited
            if taint.is_open and taint.failure.asset in roots and taint.failure.key in keys
        }
        for key in set(map(knowledge.definition(asset).stored_key, keys | inherited)):
            if view.evaluator.answer(asset, key).settled in ("FAILED", "SKIPPED"):
                yield asset, key
