"""Asking the gate again until it says yes. It never sleeps itself, so a command or a server can use it."""

import warnings
from collections.abc import Callable
from datetime import timedelta

from evidence_tool.common.times import Clock
from evidence_tool.datasets.answers import Answer
from evidence_tool.store.errors import LedgerBusyError, LedgerDownError, LedgerError

_POLL_SECONDS = 1.0


class Wait:
    """Use it as `while (answers := wait.ask(question)) is None: sleep(wait.pause)`.

    `on_wait` is given what is not yet usable, whenever that changes.
    """

    def __init__(
        self, clock: Clock, length: timedelta | None, on_wait: Callable[[list[Answer]], None] | None = None
    ) -> None:
        self._clock, self._on_wait = clock, on_wait
        self._deadline = clock.now() + (length or timedelta())
        self._held: list[Answer] = []
        self._is_down = False

    @property
    def seconds_left(self) -> float:
        return max((self._deadline - self._clock.now()).total_seconds(), 0)

    @property
    def pause(self) -> float:
        return min(_POLL_SECONDS, self.seconds_left)

    def ask(self, question: Callable[[], list[Answer]]) -> list[Answer] | None:
        """The answers once all are usable or the time is up, and until then None.

        An outage of the ledger is raised only if it lasts to the end, since there is then no answer.
        """
        try:
            answers = question()
        except LedgerError as error:
            may_pass = bool(self._held) or isinstance(error, LedgerDownError | LedgerBusyError)
            if not (may_pass and self.seconds_left):
                raise
            if not self._is_down:
                warnings.warn(f"{error} Still waiting.", RuntimeWarning, stacklevel=2)
            self._is_down = True
            return None
        self._is_down = False
        held = [answer for answer in answers if not answer.usable]
        if not (held and self.seconds_left):
            return answers
        if self._on_wait and held != self._held:
            self._on_wait(held)
        self._held = held
        return None
