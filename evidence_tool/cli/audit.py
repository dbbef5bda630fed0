"""`validate`, `verify` and `prune`: checking the records, and archiving old ones."""

from datetime import datetime
from pathlib import Path

import click

from evidence_tool.cli.options import PATH, by_option, json_option, time, workspace_options
from evidence_tool.cli.output import answer_no_unless, show
from evidence_tool.render.audit import archives_text, pruning_text, validation_text, verification_text
from evidence_tool.store import validation
from evidence_tool.store import verify as verifying
from evidence_tool.store.retention import prune as pruning
from evidence_tool.store.retention.verify import verify_archive
from evidence_tool.store.workspace import Workspace


@click.command()
@click.argument("paths", metavar="PATH...", type=PATH, nargs=-1, required=True)
@json_option
def validate(paths: tuple[Path, ...], as_json: bool) -> None:
    """Check record files, or all below a folder, against the schema.

    Each record's report_path must exist too. Exits 1 if one is not valid.

    \b
    Example:
      evidence_tool validate reports/run_evidence
    """
    results = validation.validate(paths)
    show(results, as_json, validation_text)
    answer_no_unless(all(result.valid for result in results))


@click.command()
@click.option("--head", metavar="SHA256", help="A head printed earlier, which must still be on the chain.")
@click.option(
    "--public-key",
    "public_keys",
    type=PATH,
    metavar="FILE",
    multiple=True,
    help="Check the signatures against this Ed25519 key. Repeat it for each key that has been in use.",
)
@click.option(
    "--signed-after", metavar="SHA256", help="Require signatures on all after this head, and none before."
)
@click.option(
    "--with-archives", is_flag=True, help="Also fetch and check each archive that `prune` has made."
)
@click.option("--archive", metavar="URL", help="Check only this archive, or all in this folder or S3 prefix.")
@json_option
@workspace_options
def verify(
    workspace: Workspace,
    head: str | None,
    public_keys: tuple[Path, ...],
    signed_after: str | None,
    with_archives: bool,
    archive: str | None,
    as_json: bool,
) -> None:
    """Find edited, missing or extra records, and removed or reordered runs.

    Prints the head of the hash chain, for keeping elsewhere. Exits 1 if anything is wrong.

    \b
    Example:
      evidence_tool verify
      evidence_tool verify --public-key signing.pub
      evidence_tool verify --archive s3://acme-audit/evidence
    """
    if archive is None:
        result = verifying.verify(
            workspace, head, public_keys=public_keys, signed_after=signed_after, with_archives=with_archives
        )
        show(result, as_json, lambda _: verification_text(result, with_archives))
        answer_no_unless(result.ok)
    elif head is not None or signed_after is not None or with_archives:
        raise click.UsageError(
            "--archive reads no ledger: leave out --head, --signed-after and --with-archives."
        )
    else:
        archives = verify_archive(archive, public_keys=public_keys, progress=workspace.progress)
        show(archives, as_json, archives_text)
        answer_no_unless(archives.ok)


@click.command()
@click.option(
    "--before",
    type=time,
    metavar="DATE",
    required=True,
    help="Runs that finished before this. With no zone, UTC.",
)
@click.option("--archive", metavar="URL", required=True, help="A folder, or s3://BUCKET/PREFIX.")
@click.option("--dry-run", is_flag=True, help="Check and count the runs, and change nothing.")
@json_option
@by_option
@workspace_options
def prune(workspace: Workspace, before: datetime, archive: str, dry_run: bool, as_json: bool) -> None:
    """Move the record files of old runs into an archive, in a folder or on S3.

    It reads each archive back before it removes anything. No answer changes. A run that is not as it was
    written is left in the store, and the command then exits 1.

    \b
    Example:
      evidence_tool prune --before 2026-01-01 --archive s3://acme-audit/evidence
    """
    result = pruning.prune(workspace, before, archive, dry_run=dry_run)
    show(result, as_json, pruning_text)
    answer_no_unless(result.ok)
