"""`ledger`: looking after the ledger itself."""

import click

from evidence_tool.cli.options import workspace_options
from evidence_tool.cli.output import say
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import count, printable
from evidence_tool.store.tables import VERSION
from evidence_tool.store.transaction import rebuild_caches
from evidence_tool.store.workspace import Workspace


@click.group()
def ledger() -> None:
    """Look after the ledger.

    \b
    Example:
      evidence_tool ledger upgrade
    """


@ledger.command()
@workspace_options
def upgrade(workspace: Workspace) -> None:
    """Bring a ledger of an earlier release to this one's format.

    Any command does this if it may write. Use this one where others may only read.

    \b
    Example:
      evidence_tool ledger upgrade
    """
    had = _require(workspace)
    done = f"is already at version {VERSION}" if had == VERSION else f"went from version {had} to {VERSION}"
    say(printable(f"The ledger {workspace.ledger.name} {done}."))


@ledger.command()
@workspace_options
def rebuild(workspace: Workspace) -> None:
    """Work out every state again from the facts.

    \b
    Example:
      evidence_tool ledger rebuild
    """
    _require(workspace)
    with workspace.ledger.write() as db:
        datasets = rebuild_caches(db, workspace.clock.now())
    say(f"The states of {count(datasets, 'dataset')} are what the facts give.")


def _require(workspace: Workspace) -> int:
    if (version := workspace.ledger.upgrade()) is None:
        raise EvidenceError(f"There is no ledger at {workspace.ledger.name}. Check --store and --ledger.")
    return version
