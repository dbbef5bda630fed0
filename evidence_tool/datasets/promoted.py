"""The gate's answers about promoted copies. `gate --promoted`, `explain` and the status table give these."""

from datetime import datetime

from msgspec import Struct

from evidence_tool.common import partitions
from evidence_tool.datasets.answers import Answer, with_strictness
from evidence_tool.store import facts
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import VERDICTS, Evaluation, State, Verdict, is_usable
from evidence_tool.verdict.facts import Copy, Hold
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.promotion import (
    Copies,
    CopyVerdict,
    answers_for,
    bad_rows,
    copies_from,
    holds_version,
    judge_copy,
)
from evidence_tool.verdict.table import newest_label
from evidence_tool.verdict.taints import TaintIndex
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
        self._bad: dict[str, TaintIndex] = {}

    def of(self, definition: Definition) -> Copies:
        if definition.id not in self._copies:
            ids, view = (*definition.former_ids, definition.id), self._view
            found = facts.promotions(view.db, ids, view.recorded_by)
            self._copies[definition.id] = copies_from(found, definition.policy.promote_to or "")
        return self._copies[definition.id]

    def keys(self, definition: Definition) -> list[str]:
        """The partitions by which the asset is copied: of one kind, or else the whole table."""
        if definition.id not in self._keys:
            self._keys[definition.id] = (definition.divided and self._partitions(definition)) or [WHOLE]
        return self._keys[definition.id]

    def _partitions(self, definition: Definition) -> list[str]:
        """A copy keeps its kind of partitions. Until it has any, the last run decides."""
        copies, facts_at = self.of(definition), self._evaluator.facts_at
        copied = sorted({*copies.held, *copies.unsettled} - {WHOLE})
        keys = sorted({*copied, *self._view.keys_of(definition.id)} - {WHOLE})
        if not keys or (
            not copied
            and facts_at(definition.id, keys[-1]).built_at < facts_at(definition.id, WHOLE).built_at
        ):
            return []
        example = (copied or keys)[-1]
        alike, period = [key for key in keys if _kind(key) == _kind(example)], partitions.period_of(example)
        # A backfill by month has built that month's days.
        inside = [
            part
            for key in set(keys).difference(alike)
            for part in (partitions.regrain(key, period.grain) if period else ())
            if key in partitions.enclosing(part) and part < alike[-1]
        ]
        return sorted({*alike, *inside})

    def has_rows_of(self, definition: Definition, copy: Copy, key: str) -> bool:
        """For the copy of a whole table."""
        return answers_for(copy, key, definition, self._evaluator.facts_at(definition.id, key).first_worked)

    def working(self, definition: Definition, key: str) -> Evaluation:
        """The working table's answer, for one of `keys`."""
        if key == WHOLE and not definition.divided:
            key = newest_label(definition, self._evaluator.knowledge.state(definition.id))
        return self._evaluator.answer(definition.id, key)

    def judge(self, definition: Definition, key: str, copy: Copy, working: Evaluation) -> CopyVerdict:
        if definition.id not in self._bad:
            self._bad[definition.id] = bad_rows(self._evaluator.knowledge.state(definition.id))
        return judge_copy(copy, key, working, definition, self._bad[definition.id], self._evaluator.now)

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
        if copy and key == WHOLE != asked:
            own = self._evaluator.answer(definition.id, asked)
            if not self.has_rows_of(definition, copy, asked):
                copy, working = None, own
            elif isinstance(own.statement, Hold):
                working = own
        if copy is None:
            verdict: Verdict = "blocked" if working.verdict == "blocked" else "unknown"
            reason = "not promoted yet" if working.is_usable() else f"not promoted: {reason_of(working)}"
            state = working.settled if verdict == "blocked" else "NONE"
            answer = Answer(definition.id, asked, False, verdict, state, reason, key)
            return CopyStatus(answer, behind=working.state != "NONE")
        judged = max(
            (
                self.judge(definition, key, candidate, working)
                for candidate in (copy, copies.unsettled.get(key))
                if candidate
            ),
            key=lambda judged: VERDICTS.index(judged.verdict),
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
