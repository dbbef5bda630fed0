"""Saving the time that Python takes to scan and to free a large project's objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_kept: ContextVar[list[object] | None] = ContextVar("kept", default=None)


@contextmanager
def collector_paused() -> Iterator[None]:
    """A large project makes a million objects and no cycles. Scanning them takes a fifth of the time."""
    if was_enabled := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def long_lived() -> Iterator[None]:
    """What is made here lasts, as modules do, so the collector need not scan it afterwards either."""
    with collector_paused():
        try:
            yield
        finally:
            gc.freeze()
            gc.unfreeze()  # into the oldest generation


@contextmanager
def before_exit() -> Iterator[None]:
    """For a short command. What it passes to `keep` is left for the end of the process to give back."""
    kept: list[object] = []
    kept.append(kept)  # only the collector frees a cycle
    token = _kept.set(kept)
    try:
        with long_lived():
            yield
    finally:
        _kept.reset(token)


def keep(*values: object) -> None:
    """Under `before_exit`, do not free these one by one, which takes a fifteenth of a large `generate`."""
    if (kept := _kept.get()) is not None:
        kept += values
