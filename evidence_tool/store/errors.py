"""The ways in which the ledger can fail, as far as callers treat them differently."""

from collections.abc import Callable
from typing import TypeVar

from evidence_tool.common.errors import EvidenceError

T = TypeVar("T")


class LedgerError(EvidenceError):
    """The ledger cannot be reached, read or written just now."""


class LedgerBusyError(LedgerError):
    """Another writer did not give up its turn in time."""


class LedgerDownError(LedgerError):
    """Its server does not answer, which may pass by itself."""


class LedgerCutOffError(LedgerDownError):
    """The connection broke during a transaction. If that was in the commit, it may have been committed."""


def again_if_cut_off(write: Callable[[], T]) -> T:
    """For a write that does no harm when it is repeated, and whose loss would waste finished work."""
    try:
        return write()
    except LedgerCutOffError:
        return write()
