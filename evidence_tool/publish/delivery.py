"""Working through one target's backlog: what is sent, what is tried again, and what stays pending."""

from typing import Any

from evidence_tool.publish.cursor import Cursor, Entry
from evidence_tool.publish.errors import BusyError, PassedOverError, RefusedError, UnavailableError
from evidence_tool.publish.notices import Notice, notice_of
from evidence_tool.publish.outcome import DeliveryStatus, Published, Unsent
from evidence_tool.publish.target import Target
from evidence_tool.store.ledger import Db
from evidence_tool.store.triggers import Alert
from evidence_tool.store.view import LedgerView
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.definitions import Definition

Message = Notice | Alert

_POLL = 0.5  # seconds


class Delivery:
    def __init__(
        self,
        workspace: Workspace,
        db: Db,
        target: Target[Any],
        outcome: Published,
        drop_refused: bool,
    ) -> None:
        self._workspace, self._db, self._target = workspace, db, target
        self._outcome, self._drop_refused = outcome, drop_refused
        self._cursor = Cursor(workspace, db, outcome.target)
        self._datasets: dict[str, Definition | None] = {}
        self._unsent: dict[str, Unsent] = {}  # by idempotency key
        self._stuck: dict[tuple[str, str], DeliveryStatus] = {}  # a partition's messages keep their order
        self._patience = target.settings.timeout.total_seconds()  # with a busy target

    def run(self) -> None:
        """Raises a `TargetError` if the target cannot be served. What went out until then is saved."""
        size = self._cursor.size()
        try:
            for number, entry in enumerate(self._cursor.backlog(), 1):
                self._workspace.progress(f"{self._outcome.target}: {number:,} of {max(size, number):,}")
                self._cursor.move_past(entry, still_pending=not self._deal_with(entry))
        finally:
            self._cursor.save()
            self._outcome.unsent = list(self._unsent.values())

    def _deal_with(self, entry: Entry) -> bool:
        """Whether the target needs nothing more for it. The state is read before each attempt."""
        failures, waited = 0, 0.0
        while message := self._due(entry):
            if isinstance(message, Notice) and message.obstacle and self._target.starts_work:
                return self._leave(message, "waiting", message.obstacle)
            if status := self._stuck.get(_about(message)):
                return self._leave(message, status, "It follows a message that has not gone out.")
            try:
                self._send(message)
                return True
            except PassedOverError as error:
                return self._pass_over(message, str(error))
            except RefusedError as error:
                return self._refused(entry, message, str(error))
            except BusyError as error:
                if waited >= self._patience:
                    self._patience = 0  # one long wait is enough
                    return self._leave(message, "busy", str(error))
                waited += _POLL
                self._pause(_POLL)
            except UnavailableError as error:
                # A 500 may be due to this message. It is set aside, lest it block the rest for good.
                if error.status == 500 and self._cursor.is_pending(entry):
                    return self._refused(entry, message, "It answered 500 again. Its log may say why.")
                if failures == self._target.settings.retries:
                    if error.status == 500:
                        self._cursor.move_past(entry, still_pending=True)
                    raise
                self._pause(error.pause(failures))
                failures += 1
        return True

    def _due(self, entry: Entry) -> Message | None:
        """What the target must hear of the entry, as things stand."""
        if not ("alert" in self._target.kinds if isinstance(entry, Alert) else self._target.hears(entry)):
            return None
        message: Message
        if isinstance(entry, Alert):
            message = entry
        elif definition := self._selected(entry.asset):
            if entry.notice and self._cursor.has_published(entry.notice):
                return None
            message = notice_of(self._view(), entry, definition)
            if self._target.starts_work and message.kind == "ready" and message.superseded:
                return None
            if self._target.needs_record and not (message.record or message.withdrawal or message.returned):
                return None
        else:
            return None
        return None if self._cursor.has_published(message.idempotency_key) else message

    def _selected(self, dataset_id: str) -> Definition | None:
        if dataset_id not in self._datasets:
            definition = self._view().require(dataset_id)
            self._datasets[dataset_id] = (
                definition if self._target.selection.covers(definition.dataset) else None
            )
        return self._datasets[dataset_id]

    def _view(self) -> LedgerView:
        """A new one each time, since a view keeps what it has read."""
        return LedgerView(self._db, self._workspace.clock.now())

    def _send(self, message: Message) -> None:
        if isinstance(message, Alert):
            self._target.send_alert(message)
        elif self._target.knows(message.dataset):
            self._target.send(message)
        else:
            self._datasets[message.dataset.id] = None
            self._outcome.unknown.append(message.dataset.id)
            return
        self._cursor.mark_published(message.idempotency_key)
        self._unsent.pop(message.idempotency_key, None)
        self._outcome.sent += 1

    def _pass_over(self, message: Message, reason: str) -> bool:
        """With no reason, the target has no asset for the dataset."""
        self._cursor.mark_published(message.idempotency_key)
        if reason:
            return self._leave(message, "dropped", reason)
        if (subject := _about(message)[0]) not in self._outcome.unknown:
            self._outcome.unknown.append(subject)
        return True

    def _refused(self, entry: Entry, message: Message, reason: str) -> bool:
        if self._drop_refused and self._cursor.is_pending(entry):
            self._cursor.mark_published(message.idempotency_key)
            return self._leave(message, "dropped", reason)
        return self._leave(message, "refused", reason)

    def _leave(self, message: Message, status: DeliveryStatus, reason: str) -> bool:
        kind = "alert" if isinstance(message, Alert) else message.kind
        self._unsent.setdefault(message.idempotency_key, Unsent(status, kind, *_about(message), reason))
        if status in ("busy", "refused"):
            self._stuck[_about(message)] = status
            self._outcome.up_to_date = False
        return status == "dropped"

    def _pause(self, seconds: float) -> None:
        self._cursor.save()
        self._workspace.clock.sleep(seconds)


def _about(message: Message) -> tuple[str, str]:
    return message.consumer if isinstance(message, Alert) else message.dataset.id, message.partition
