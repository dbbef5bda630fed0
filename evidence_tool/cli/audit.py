"""`validate` and `verify`: are the records well formed, and still as they were written?"""

from pathlib import Path

import click

from evidence_tool.cli.options import PATH, json_option, workspace_options
from evidence_tool.cli.output import answer_no_unless, show
from evidence_tool.render.audit import validation_text, verification_text
from evidence_tool.store import validation
from evidence_tool.store import verify as verifying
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
@json_option
@workspace_options
def verify(workspace: Workspace, head: str | None, as_json: bool) -> None:
    """Find edited, missing or extra records, and removed or reordered runs.

    Prints the head of the hash chain, for keeping elsewhere. Exits 1 if anything is wrong.

    \b
    Example:
      evidence_tool verify
    """
    result = verifying.verify(workspace, head)
    show(result, as_json, verification_text)
    answer_no_unless(result.ok)
