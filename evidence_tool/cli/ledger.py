"""`ledger`: looking after the ledger itself."""

import click

from evidence_tool.cli.options import json_option, workspace_options
from evidence_tool.cli.output import say, show
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import count, printable
from evidence_tool.store.copying import LedgerCopy, copy_ledger, reopen_ledger
from evidence_tool.store.signing.signatures import envelopes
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


@ledger.command()
@click.argument("url")
@json_option
@workspace_options
def copy(workspace: Workspace, url: str, as_json: bool) -> None:
    """Move a SQLite ledger to an empty PostgreSQL database.

    The copy is compared with the original. From then on the SQLite ledger refuses every command, and says
    where it has moved.

    \b
    Example:
      evidence_tool ledger copy postgresql://evidence@db.example.com/evidence
    """
    show(copy_ledger(workspace, url), as_json, _copy_text)


@ledger.command()
@workspace_options
def reopen(workspace: Workspace) -> None:
    """Go back to a SQLite ledger that `ledger copy` has closed.

    What was recorded in PostgreSQL since the copy is not brought back.

    \b
    Example:
      evidence_tool ledger reopen
    """
    moved_to = reopen_ledger(workspace)
    state = f"is open again. It lacks what was recorded in {moved_to}" if moved_to else "had not moved"
    say(printable(f"The ledger {workspace.ledger.name} {state}."))


@ledger.command()
@workspace_options
def signatures(workspace: Workspace) -> None:
    """Print each signature as a DSSE envelope on one line, for other tools to check.

    \b
    Example:
      evidence_tool ledger signatures > evidence.intoto.jsonl
    """
    printed = False
    with workspace.ledger.read() as db:
        for envelope in envelopes(db):
            say(envelope)
            printed = True
    if not printed:
        raise EvidenceError(
            f"The ledger {workspace.ledger.name} holds no signatures. Check --store and --ledger."
        )


def _copy_text(result: LedgerCopy) -> str:
    rows = count(sum(result.rows.values()), "row")
    done = "was copied before" if result.repeated else f"is copied, and its {rows} read back the same"
    lines = (
        f"The ledger {result.source} {done}.",
        f"It is now closed. Set EVIDENCE_LEDGER to {result.target} wherever the tool runs.",
        f"Head: {result.head}",
    )
    return "\n".join(map(printable, lines))


def _require(workspace: Workspace) -> int:
    if (version := workspace.ledger.upgrade()) is None:
        raise EvidenceError(f"There is no ledger at {workspace.ledger.name}. Check --store and --ledger.")
    return version
