"""What the ledger asks of its database. `sqlite_file` and `postgres` each answer in their own way."""

import os
import socket
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from datetime import datetime

from sqlalchemy import Connection, exc

from evidence_tool.store.errors import LedgerError


class Database(ABC):
    name: str  # for messages

    @abstractmethod
    def exists(self) -> bool:
        """False only where it is known not to, without a connection."""

    @abstractmethod
    def snapshot(self, patience: float | None) -> AbstractContextManager[Connection]:
        """A connection that sees one moment, and holds up no writer."""

    @abstractmethod
    def connect_to_write(self) -> Connection: ...

    @abstractmethod
    def try_lock(self, db: Connection, seconds: float) -> bool:
        """Begin a transaction as the only writer, or give False after that time."""

    @abstractmethod
    def turn(self, db: Connection, patience: float) -> AbstractContextManager[None]:
        """The time for which `db` has the lock. It commits if the block ends without error."""

    @abstractmethod
    def holder(self, db: Connection) -> str:
        """Who has the lock, in words by which an operator can find and end them."""

    @abstractmethod
    def explain(self, error: exc.DBAPIError) -> LedgerError: ...

    def keep_connections(self) -> None:
        """Readers leave their connections open for the next."""
        return

    def begin_without_lock(self, db: Connection) -> bool:
        """Begin a transaction beside the writer, if the database allows that."""
        return False

    def time(self, db: Connection) -> datetime | None:
        """The database's clock, where that is not this host's."""
        return None

    def check_absence(self, db: Connection, creating: bool) -> None:
        """No tables are in sight. Raise if that is not because the ledger is new."""
        return

    def unusable(self, cause: object, remedy: str, kind: type[LedgerError] = LedgerError) -> LedgerError:
        first_line = str(cause).partition("\n")[0].rstrip(".")
        return kind(f"The ledger {self.name} cannot be used: {first_line}. {remedy}")


def this_process() -> str:
    return f"evidence_tool, process {os.getpid()} on {socket.gethostname()}"
