"""A lease is a dispatcher's sole right to a trigger. It is renewed while the trigger's command runs."""

import threading
import time
from datetime import timedelta

from evidence_tool.common.times import stamp
from evidence_tool.store.errors import LedgerBusyError, LedgerDownError, LedgerError
from evidence_tool.store.ledger import Db
from evidence_tool.store.triggers import Trigger, after, renew
from evidence_tool.store.workspace import Workspace

_RETRY_SECONDS = 0.5


def lease_time(workspace: Workspace, db: Db) -> str:
    """Now, by the clock that all dispatchers share."""
    return stamp(workspace.ledger.time(db) or workspace.clock.now())


class LeaseKeeper:
    """Renews in a thread, so that a ledger which hangs delays neither a timeout nor Ctrl-C."""

    def __init__(self, workspace: Workspace, trigger: Trigger, lease: timedelta) -> None:
        self._workspace, self._trigger, self._lease = workspace, trigger, lease
        self._ended, self._thread = threading.Event(), threading.Thread(target=self._keep, daemon=True)
        self._taken_over = False
        self._error: Exception | None = None

    def __enter__(self) -> "LeaseKeeper":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def is_held(self) -> bool:
        """False once another dispatcher has the trigger. Raises if the lease ended during an outage."""
        if self._error:
            raise self._error
        return not self._taken_over

    def _keep(self) -> None:
        length = self._lease.total_seconds()
        ends, pause = time.monotonic() + length, length / 3
        while not (self._ended.wait(min(pause, threading.TIMEOUT_MAX)) or self._taken_over or self._error):
            began = time.monotonic()
            try:
                self._taken_over = not self._renew()
                ends, pause = began + length, length / 3
            except LedgerBusyError:
                pause = 0  # nobody can take it over meanwhile, so be first when the writer has done
            except LedgerError as error:
                pause = _RETRY_SECONDS
                if time.monotonic() >= ends:
                    self._error = LedgerDownError(
                        f"{error} The lease of {self._trigger.consumer} at {self._trigger.partition} "
                        "has ended, so its command was stopped. The next dispatch runs it again."
                    )
            except Exception as error:  # for the main thread to raise
                self._error = error

    def _renew(self) -> bool:
        with self._workspace.ledger.amend() as db:
            return renew(db, self._trigger, after(lease_time(self._workspace, db), self._lease))
