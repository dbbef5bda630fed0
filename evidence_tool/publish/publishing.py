"""Bringing the targets in evidence.yml up to date with the ledger."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import timedelta
from importlib import import_module
from typing import Any

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import did_you_mean
from evidence_tool.publish.chat_delivery import ChatDelivery
from evidence_tool.publish.cursor import Cursor, last_ids
from evidence_tool.publish.delivery import Delivery
from evidence_tool.publish.errors import TargetError
from evidence_tool.publish.outcome import Published
from evidence_tool.publish.selection import Selection
from evidence_tool.publish.target import ChatTarget, Target
from evidence_tool.store.cursors import target_lock
from evidence_tool.store.transaction import record_expiries
from evidence_tool.store.view import LedgerView, reading
from evidence_tool.store.workspace import Workspace

_PATIENCE = timedelta(minutes=5)


def publish(
    workspace: Workspace,
    targets: Sequence[str] | str = (),
    *,
    from_now: bool = False,
    drop_refused: bool = False,
) -> list[Published]:
    """Send each of the targets, by default all, what it has not been told.

    A target that fails is not `up_to_date`, loses nothing and holds up no other. A fault in the settings
    raises `EvidenceError` before anything is sent.

    With `from_now` nothing is sent, and the targets will hear only of what happens from now on.
    With `drop_refused`, a message that an earlier call left unsent is given up if it is refused now.
    """
    names = _chosen(workspace, [targets] if isinstance(targets, str) else targets, from_now)
    outcomes = [Published(name, workspace.config.publish[name].type) for name in names]
    record_expiries(workspace)
    with reading(workspace) as view:
        if not any(last_ids(view.db).values()):
            message = f"The ledger {workspace.ledger.name} is empty. Check --store and --ledger."
            warnings.warn(message, RuntimeWarning, stacklevel=2)
            return outcomes
        opened = {} if from_now else {name: _open(workspace, view, name) for name in names}
    for outcome in outcomes:
        try:
            with target_lock(workspace.ledger, outcome.target, _patience(workspace, outcome.target)) as db:
                if from_now:
                    Cursor(workspace, db, outcome.target).move_to_end()
                    continue
                target = opened[outcome.target]
                with closing(target):
                    if isinstance(target, ChatTarget):
                        ChatDelivery(workspace, target, outcome, drop_refused).run()
                    else:
                        Delivery(workspace, db, target, outcome, drop_refused).run()
        except TargetError as error:
            outcome.up_to_date, outcome.error = False, str(error)
    return outcomes


def _patience(workspace: Workspace, target: str) -> Callable[[], None]:
    deadline = workspace.clock.now() + _PATIENCE

    def wait() -> None:
        if workspace.clock.now() >= deadline:
            raise TargetError("Another publisher is still at work on it. Publish again when that has ended.")
        workspace.progress(f"{target}: waiting for another publisher")
        workspace.clock.sleep(1)

    return wait


def _chosen(workspace: Workspace, asked: Sequence[str], from_now: bool) -> list[str]:
    known = workspace.config.publish
    if not known:
        raise EvidenceError("evidence.yml names no targets. Add a `publish` section.")
    for name in asked:
        if name not in known:
            hint = did_you_mean(name, known) or f" It has: {', '.join(known)}."
            raise EvidenceError(f"evidence.yml has no target `{name}`.{hint}")
    if from_now and not asked:
        raise EvidenceError("--from-now gives up all that a target has not been sent. Name the target.")
    return list(dict.fromkeys(asked or known))


def _open(workspace: Workspace, view: LedgerView, name: str) -> Target[Any] | ChatTarget[Any]:
    settings = workspace.config.publish[name]
    module = import_module(f"evidence_tool.publish.{settings.type}")
    try:
        target: Target[Any] | ChatTarget[Any] = module.TARGET(
            settings, Selection(view, settings), workspace.clock
        )
    except EvidenceError as error:
        raise EvidenceError(f"evidence.yml, `publish.{name}`: {error}") from None
    return target
