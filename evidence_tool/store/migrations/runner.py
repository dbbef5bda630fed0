"""Running the revisions inside the writer's transaction, so that a killed upgrade changes nothing."""

from datetime import UTC, datetime
from pathlib import Path

from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from evidence_tool.store import tables
from evidence_tool.store.ledger import Db
from evidence_tool.store.transaction import rebuild_caches


def migrate(db: Db, version: int) -> None:
    """A revision's id is the ledger version that it gives.

    `evidence_version` stands in for Alembic's own table, since every release knows to look there.
    """
    revisions = ScriptDirectory(Path(__file__).parent).iterate_revisions(str(tables.VERSION), str(version))
    with Operations.context(MigrationContext.configure(db)):
        for revision in reversed(list(revisions)):
            revision.module.upgrade()
    # Silently, so that no consumer or publish target hears of anything again.
    rebuild_caches(db, datetime.now(UTC), silent=True)
    db.execute(tables.version.update().values(version=tables.VERSION))
