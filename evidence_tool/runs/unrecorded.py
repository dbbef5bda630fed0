"""What to tell someone whose `build` ran dbt, and then could not reach the ledger."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from evidence_tool.artifacts.model import Run
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.runs.arguments import DbtArguments
from evidence_tool.store.errors import LedgerError
from evidence_tool.store.workspace import Workspace


def with_remedy(
    error: LedgerError,
    workspace: Workspace,
    arguments: DbtArguments,
    steps: Sequence[Run],
    partition: str | None,
    sources: Path | str | None,
    relocate: bool,
) -> LedgerError:
    remedy = "run this build again."
    if _artifacts_tell_all(arguments, steps):
        words = ["generate", "--target-dir", str(arguments.target_dir)]
        words += ["--sources", str(sources)] * bool(sources) + ["--relocate"] * relocate
        command = shlex.join(workspace.command(*words, partition=partition or UNPARTITIONED))
        remedy = f"`{command}` will finish the job, with no need to run dbt again."
    return type(error)(
        f"dbt has run, but its evidence is not recorded, so its assets stay PENDING. {error} "
        f"When the ledger is back, {remedy}"
    )


def _artifacts_tell_all(arguments: DbtArguments, steps: Sequence[Run]) -> bool:
    """Each of dbt's commands overwrites the results of the last, and some things only `build` saw."""
    if len(steps) != 1 or arguments.empty_or_sampled:
        return False
    return not any(invocation.incomplete for invocation in steps[0].invocations)
