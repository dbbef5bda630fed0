"""Running the revisions inside the writer's transaction, so that a killed upgrade changes nothing."""

from datetime import datetime
from pathlib import Path

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select

from evidence_tool.store import tables
from evidence_tool.store.ledger import Db
from evidence_tool.store.transaction import rebuild_caches
from evidence_tool.verdict.facts import DAWN


def migrate(db: Db, version: int) -> None:
    """A revision's id is the ledger version that it gives.

    `evidence_version` stands in for Alembic's own table, since every release knows to look there.
    """
    revisions = ScriptDirectory(Path(__file__).parent).iterate_revisions(str(tables.VERSION), str(version))
    with Operations.context(MigrationContext.configure(db)):
        for revision in reversed(list(revisions)):
            revision.module.upgrade()
    # Silently, so that no consumer or publish target hears of anything again. As of the last event, so that
    # the next write still announces what has expired since.
    last_event = db.scalar(select(func.max(tables.events.c.at)))
    rebuild_caches(db, datetime.fromisoformat(last_event) if last_event else DAWN, silent=True)
    db.execute(tables.version.update().values(version=tables.VERSION))
