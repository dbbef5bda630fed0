"""A write to the ledger: facts are appended, and the caches and events follow in the same transaction."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct

from evidence_tool.common.times import stamp
from evidence_tool.store import cache, facts, states, tokens
from evidence_tool.store.announcing import Announcer
from evidence_tool.store.cache import FactsOnly, LedgerSource
from evidence_tool.store.ledger import Db, LedgerError
from evidence_tool.store.signing.signatures import sign
from evidence_tool.store.states import NewEvent
from evidence_tool.store.view import LedgerView
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import Evaluation
from evidence_tool.verdict.evaluator import Evaluator
from evidence_tool.verdict.facts import INSTANT, AssetFact, Described, Fact
from evidence_tool.verdict.judge import Slot
from evidence_tool.verdict.updating import Touch

if TYPE_CHECKING:
    from evidence_tool.store.signing.keys import SigningKey


class Draft(Struct):
    """Facts that an evaluator has taken in, and that are not yet in the ledger."""

    evaluator: Evaluator
    facts: Sequence[AssetFact]
    definitions: Sequence[Definition]
    earlier: dict[str, Definition | None]  # what each of those definitions replaces
    touches: dict[str, Touch]


class StateTransaction(LedgerView):
    def __init__(self, db: Db, now: datetime, actor: str, key: "SigningKey | None" = None) -> None:
        super().__init__(db, now)
        self.actor, self._key = actor, key

    def moment_for(self, asset: str) -> datetime:
        """When a statement about the asset is made: now, and after all that is on record of it."""
        return max(self.now, self.evaluator.knowledge.state(asset).newest + INSTANT)

    def add(
        self, new: Sequence[AssetFact], definitions: Sequence[Definition] = (), notes: Mapping[Slot, str] = {}
    ) -> dict[str, Touch]:
        draft = _draft(self.evaluator, new, definitions)
        self.save(draft, notes=notes)
        return draft.touches

    def draft(
        self, new: Sequence[AssetFact], definitions: Sequence[Definition], known: Mapping[str, Definition]
    ) -> Draft:
        """What would follow from the facts. Nothing is written. `known` has all definitions on record."""
        return _draft(Evaluator(LedgerSource(self.db, known), self.now), new, definitions)

    def save(
        self, draft: Draft, notes: Mapping[Slot, str] = {}, known: Mapping[Slot, Evaluation] = {}
    ) -> None:
        self.evaluator, knowledge = draft.evaluator, draft.evaluator.knowledge
        if draft.definitions:
            self._save_definitions(draft)
        self.append(draft.facts)
        knowledge.mark_saved()
        cache.save_table_states(self.db, knowledge, draft.touches)
        Announcer(self.db, self.evaluator).refresh(draft.touches, notes, known)

    def append(self, new: Sequence[Fact]) -> None:
        """For facts that no cache depends on."""
        sign(self.db, self._key, new, facts.append(self.db, new, stamp(self.now), self.actor))

    def announce(self, notes: Mapping[Slot, str]) -> None:
        """An event for each slot that has a state, though that has not changed."""
        stored = (states.at(self.db, *slot) for slot in notes)
        Announcer(self.db, self.evaluator).reevaluate(filter(None, stored), notes)

    def _save_definitions(self, draft: Draft) -> None:
        self.append([Described(at=self.now, definitions=list(draft.definitions))])
        cache.save_definitions(self.db, draft.definitions)
        now, events = stamp(self.now), []
        for new in draft.definitions:
            old = draft.earlier[new.id]
            if old is None:
                events.append(NewEvent(now, "CREATE", new.id, note="registered"))
            elif new.renamed_to and not old.renamed_to:
                states.move(self.db, new.id, new.renamed_to)
                events.append(NewEvent(now, "UPDATE", new.id, note=f"renamed to {new.renamed_to}"))
            elif new.retired != old.retired:
                events.append(
                    NewEvent(now, "UPDATE", new.id, note="retired" if new.retired else "no longer retired")
                )
            elif new.dataset != old.dataset:
                events.append(NewEvent(now, "UPDATE", new.id, note="its metadata changed"))
        states.save(self.db, [], events)


def _draft(evaluator: Evaluator, new: Sequence[AssetFact], definitions: Sequence[Definition]) -> Draft:
    known = evaluator.knowledge.all_definitions() if definitions else {}
    earlier = {definition.id: known.get(definition.id) for definition in definitions}
    return Draft(evaluator, new, definitions, earlier, evaluator.add(new, definitions))


@contextmanager
def transaction(
    workspace: Workspace, wait: bool = True, adds_facts: bool = True
) -> Iterator[StateTransaction]:
    """It first announces the expiries that every read has been seeing."""
    key = workspace.signing_key if adds_facts else None  # an unusable one is refused before any work
    with workspace.ledger.write(wait) as db:
        writer = StateTransaction(db, workspace.clock.now(), workspace.actor, key)
        Announcer(db, writer.evaluator).reevaluate(states.due(db, stamp(writer.now)))
        yield writer


def record_expiries(workspace: Workspace, wait: bool = True) -> None:
    """Append the events that time has made due. Without `wait`, only if that can be done at once."""
    with workspace.ledger.read() as db:
        is_due = bool(states.due(db, workspace.now()))
    if is_due:
        with suppress(*([] if wait else [LedgerError])), transaction(workspace, wait, adds_facts=False):
            pass


def replayed(db: Db, now: datetime) -> tuple[Evaluator, dict[str, Touch]]:
    """An evaluator that has worked out every asset from the facts alone."""
    known = {definition.id: definition for definition in facts.descriptions(db)}
    evaluator = Evaluator(FactsOnly(db, known), now)
    return evaluator, evaluator.replay(
        [asset for asset, definition in known.items() if not definition.renamed_to]
    )


def rebuild_caches(db: Db, now: datetime, silent: bool = False) -> int:
    """Make every cache again from the facts, and give the number of datasets."""
    evaluator, touches = replayed(db, now)
    cache.clear(db)
    tokens.rebuild(db)
    cache.save_definitions(db, evaluator.knowledge.all_definitions().values())
    cache.save_table_states(db, evaluator.knowledge, touches)
    Announcer(db, evaluator, silent).refresh(touches)
    return len(touches)
