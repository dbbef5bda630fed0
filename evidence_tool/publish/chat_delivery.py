"""Bringing a chat target up to date: a message for each new root cause, and one for each recovery."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from evidence_tool.publish.bulletins import Bulletin, Bulletins
from evidence_tool.publish.cursor import Cursor
from evidence_tool.publish.errors import RefusedError, TargetError, UnavailableError
from evidence_tool.publish.incidents import Incident, Incidents, has_recovered, still_blocked
from evidence_tool.publish.outcome import DeliveryStatus, Published, Unsent
from evidence_tool.publish.target import ChatTarget
from evidence_tool.store import cursors
from evidence_tool.store.announcing import KINDS
from evidence_tool.store.triggers import Alert
from evidence_tool.store.view import LedgerView, reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.judge import Slot


class _Message(Struct):
    kind: str
    about: Slot  # a dataset or a consumer, and a partition
    channel: str
    bulletin: Bulletin | None  # None where the target wants no such message
    keys: set[str] = set()  # these three are saved once it has gone out
    opens: list[Incident] = []
    closes: list[Incident] = []


class ChatDelivery:
    """The cursor moves only once all has gone out. Until then, what did go out is known by its incident."""

    def __init__(
        self, workspace: Workspace, target: ChatTarget[Any], outcome: Published, drop_refused: bool
    ) -> None:
        self._workspace, self._target, self._outcome = workspace, target, outcome
        self._drop_refused = drop_refused
        self._stopped: set[str] = set()  # the channels that cannot be served just now
        self._is_behind = False

    def run(self) -> None:
        with reading(self._workspace) as view:
            cursor = Cursor(self._workspace, view.db, self._outcome.target)
            messages = list(self._messages(view, cursor))
        for number, message in enumerate(messages, 1):
            self._workspace.progress(f"{self._outcome.target}: {number:,} of {len(messages):,}")
            if self._deal_with(message):
                self._save(message)
            else:
                self._is_behind = True
        if not self._is_behind:
            cursor.save()

    def _messages(self, view: LedgerView, cursor: Cursor) -> Iterator[_Message]:
        target, definition = self._target, view.evaluator.knowledge.definition
        changed, suspects, late = set[str](), set[Slot](), defaultdict[str, list[Alert]](list)
        for entry in cursor.backlog():
            if isinstance(entry, Alert):
                if "alert" in target.kinds and not cursor.has_published(entry.idempotency_key):
                    late[entry.consumer].append(entry)
                continue
            changed.add(asset := definition(entry.asset).id)
            if entry.partition and KINDS.get(entry.state, "ready") != "ready":
                suspects.add((asset, entry.partition))
        if not changed and not late:
            return
        bodies = cursors.incidents(view.db, self._outcome.target)
        standing = [msgspec.json.decode(body, type=Incident) for body in bodies]
        incidents = Incidents(view, standing, target.channel_for, cursor.has_published)
        bulletins = Bulletins(self._workspace, view)
        for ended in incidents.take_recovered(changed):
            watched = {slot for incident in ended for slot in incident.watched}
            blocked = set(still_blocked(view, watched))
            suspects |= blocked  # a failure of their own was taken for a symptom until now
            is_told = "ready" in target.kinds and not all(definition(asset).retired for asset, _ in watched)
            bulletin = bulletins.of_recovery(ended, blocked) if is_told else None
            yield _Message("ready", min(watched), ended[0].channel, bulletin, closes=ended)
        covered = (slot for slot in suspects if target.selection.covers(definition(slot[0]).dataset))
        for finding, incident in incidents.take_new(covered):
            if incident.kind in target.kinds:
                bulletin = bulletins.of_incident(finding)
                yield _Message(
                    incident.kind,
                    min(incident.watched),
                    incident.channel,
                    bulletin,
                    incident.keys,
                    [incident],
                )
        for incident in incidents.extended.values():
            yield _Message(incident.kind, min(incident.watched), "", None, incident.keys, [incident])
        for consumer, alerts in late.items():
            keys, about = {alert.idempotency_key for alert in alerts}, (consumer, alerts[-1].partition)
            yield _Message("alert", about, target.channel_for(None), bulletins.of_alerts(alerts), keys)

    def _deal_with(self, message: _Message) -> bool:
        """Whether nothing more is to be done for it. A channel that fails holds up no other."""
        failures, outcome = 0, self._outcome
        while message.bulletin:
            if message.channel in self._stopped or not self._still_holds(message):
                return False
            try:
                self._target.post(message.channel, message.bulletin)
                outcome.sent += 1
                return True
            except RefusedError as error:
                status: DeliveryStatus = "dropped" if self._drop_refused else "refused"
                outcome.unsent.append(Unsent(status, message.kind, *message.about, str(error)))
                outcome.up_to_date &= self._drop_refused
                return self._drop_refused
            except TargetError as error:
                if isinstance(error, UnavailableError) and failures < self._target.settings.retries:
                    self._workspace.clock.sleep(error.pause(failures))
                    failures += 1
                    continue
                self._stopped.add(message.channel)
                where = f"${message.channel}: " if message.channel else ""
                outcome.up_to_date, outcome.error = False, outcome.error or f"{where}{error}"
        return True

    def _still_holds(self, message: _Message) -> bool:
        """A recovery is told only while it holds, so the state is read before each attempt."""
        if not message.closes:
            return True
        with reading(self._workspace) as view:
            return all(has_recovered(view, incident) for incident in message.closes)

    def _save(self, message: _Message) -> None:
        bodies = dict.fromkeys(incident.id for incident in message.closes) | {
            incident.id: msgspec.json.encode(incident).decode() for incident in message.opens
        }
        with self._workspace.ledger.write() as db:
            cursors.save(db, self._outcome.target, {}, message.keys, None)
            cursors.save_incidents(db, self._outcome.target, bodies)
