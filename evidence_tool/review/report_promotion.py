"""What a report says of one asset's promoted copy."""

from collections import defaultdict

from evidence_tool.common.times import format_time
from evidence_tool.datasets.promoted import PromotedCopies
from evidence_tool.review.report_history import Happening, said
from evidence_tool.review.report_model import CopyState, Mark
from evidence_tool.store import history
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.evaluation import Evaluation
from evidence_tool.verdict.keys import WHOLE

_MOST_LINES = 20  # in one history: a table with no partitions is promoted every day


class Promotions:
    def __init__(self, view: LedgerView, definition: Definition) -> None:
        self._definition, self._copies = definition, PromotedCopies(view)
        self._happenings: dict[str, list[Happening]] = defaultdict(list)
        self.target = None
        if definition.policy.promote_to:
            self.target = self._copies.of(definition).relation or definition.policy.promote_to
            self._read(view)

    def history(self, key: str) -> list[Happening]:
        return self._happenings.get(key, [])[-_MOST_LINES:]

    def state(self, working: Evaluation, key: str) -> CopyState | None:
        if (status := self._copies.status(self._definition, key)) is None:
            return None
        answer, since = status.answer, format_time(status.promoted_at) if status.promoted_at else None
        told = answer.verdict, answer.reason, since, status.behind
        if since and not answer.usable:
            return CopyState("bad", *told)
        if since and not status.behind:
            return CopyState("promoted", *told)
        return CopyState("waiting" if working.is_usable() else "held", *told)

    def _read(self, view: LedgerView) -> None:
        """A copy of the whole table is also in the history of the day that it was built for."""
        ids, built_for = (*self._definition.former_ids, self._definition.id), None
        for fact, actor in history.promotions(view.db, ids, view.recorded_by):
            if fact.planned:
                continue
            changes = [(key, "withdrawn", f"from {fact.schema}") for key in fact.removed]
            changes += [(key, "promoted", f"to {fact.schema}") for key in fact.copies]
            built_for = fact.copies[WHOLE].latest_key if WHOLE in fact.copies else built_for
            for key, kind, text in changes:
                for candidate in (key, built_for) if key == WHOLE else (key,):
                    self._happenings[candidate or ""].append(said(fact.at, kind, text, actor))


def copy_marks(copy: CopyState | None) -> list[Mark]:
    if copy is None or (copy.state == "held" and copy.since is None):
        return []
    return ["bad_copy" if copy.state == "bad" else "promoted" if copy.state == "promoted" else "behind"]
