"""The gate's answers about promoted copies. `gate --promoted`, `explain` and the status table give these."""

from datetime import datetime

from msgspec import Struct

from evidence_tool.common import partitions
from evidence_tool.datasets.answers import Answer, with_strictness
from evidence_tool.store import facts
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import VERDICTS, Evaluation, State, Verdict, is_usable
from evidence_tool.verdict.facts import Copy
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.promotion import (
    Copies,
    CopyVerdict,
    answers_for,
    copies_from,
    holds_version,
    judge_copy,
)
from evidence_tool.verdict.table import newest_label
from evidence_tool.verdict.wording import reason_of

_STATES: dict[Verdict, State] = {"blocked": "FAILED", "unknown": "NONE"}


class CopyStatus(Struct):
    answer: Answer
    behind: bool  # the working table has a version that the copy has not
    relation: str | None = None
    promoted_at: datetime | None = None


class PromotedCopies:
    def __init__(self, view: LedgerView) -> None:
        self._view, self._evaluator = view, view.evaluator
        self._copies: dict[str, Copies] = {}
        self._keys: dict[str, list[str]] = {}

    def of(self, definition: Definition) -> Copies:
        if definition.id not in self._copies:
            ids, view = (*definition.former_ids, definition.id), self._view
            found = facts.promotions(view.db, ids, view.recorded_by)
            self._copies[definition.id] = copies_from(found, definition.policy.promote_to or "")
        return self._copies[definition.id]

    def keys(self, definition: Definition) -> list[str]:
        """The partitions by which the asset is copied: of one kind, or else the whole table."""
        if definition.id not in self._keys:
            copies = self.of(definition)
            copied = sorted({*copies.held, *copies.unsettled} - {WHOLE})
            stated = [key for key in self._view.keys_of(definition.id) if key != WHOLE]
            keys = sorted({*copied, *stated}) if definition.divided else []
            kind = _kind((copied or keys)[-1]) if keys else None
            self._keys[definition.id] = [key for key in keys if _kind(key) == kind] or [WHOLE]
        return self._keys[definition.id]

    def working(self, definition: Definition, key: str) -> Evaluation:
        """The working table's answer, for one of `keys`."""
        if key == WHOLE and not definition.divided:
            key = newest_label(definition, self._evaluator.knowledge.state(definition.id))
        return self._evaluator.answer(definition.id, key)

    def judge(self, definition: Definition, key: str, copy: Copy, working: Evaluation) -> CopyVerdict:
        table = self._evaluator.knowledge.state(definition.id)
        return judge_copy(copy, key, working, definition, table, self._evaluator.now)

    def status(self, definition: Definition, key: str, strict: bool = False) -> CopyStatus | None:
        """None for an asset that policy does not promote."""
        if not definition.policy.promote_to:
            return None
        keys = self.keys(definition)
        if keys == [WHOLE]:
            parts = [WHOLE]
        elif key == WHOLE:
            parts = keys
        else:
            period = partitions.period_of(keys[0])
            parts = partitions.regrain(key, period.grain) if period else [key]
        found = [self._status(definition, part, key, strict) for part in parts]
        worst = max(found, key=lambda status: VERDICTS.index(status.answer.verdict))
        worst.behind = any(status.behind for status in found)
        return worst

    def _status(self, definition: Definition, key: str, asked: str, strict: bool) -> CopyStatus:
        copies, working = self.of(definition), self.working(definition, key)
        copy = copies.held.get(key)
        if copy and key == WHOLE and not answers_for(copy, asked, definition):
            copy, working = None, self._evaluator.answer(definition.id, asked)
        if copy is None:
            verdict: Verdict = "blocked" if working.verdict == "blocked" else "unknown"
            reason = "not promoted yet" if working.is_usable() else f"not promoted: {reason_of(working)}"
            state = working.settled if verdict == "blocked" else "NONE"
            answer = Answer(definition.id, asked, False, verdict, state, reason, key)
            return CopyStatus(answer, behind=working.state != "NONE")
        judged = max(
            (self.judge(definition, key, own, working) for own in (copy, copies.unsettled.get(key)) if own),
            key=lambda own: VERDICTS.index(own.verdict),
        )
        answer = Answer(
            definition.id,
            asked,
            is_usable(judged.verdict, strict),
            judged.verdict,
            _STATES.get(judged.verdict, "READY"),
            with_strictness(judged.reason, judged.verdict, strict),
            key,
            "evidence",
            run_id=copy.run_id,
        )
        return CopyStatus(answer, not holds_version(copy, working), copies.relation, copies.since[key])


def _kind(key: str) -> str:
    period = partitions.period_of(key)
    return period.grain if period else partitions.family(key)
