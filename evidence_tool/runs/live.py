"""`gate --live`: take a profile first, so that a change made behind the tool is seen."""

import warnings
from collections.abc import Sequence
from typing import Any

from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import join_truncated
from evidence_tool.datasets.answers import Answer
from evidence_tool.datasets.gate import gate, is_reader
from evidence_tool.datasets.readers import Readers
from evidence_tool.runs.profiling import Wanted, as_last_profiled
from evidence_tool.runs.recheck import rechecker
from evidence_tool.store.view import LedgerView, reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.wording import short_name


def live_gate(
    workspace: Workspace,
    assets: Sequence[str] | str,
    partition: str | None = None,
    *,
    dbt_args: Sequence[str] = (),
    dbt: str | None = None,
    **options: Any,
) -> list[Answer]:
    """`gate`, after a new profile of each asset. It takes the same options, and waits before it profiles.

    For `exposure:NAME` and `metric:NAME`, all partitions of the assets that they read are profiled.
    """
    if options.get("as_of") or options.get("promoted"):
        raise EvidenceError("--live reads the working table as it is now. Leave out --as-of and --promoted.")
    names = [assets] if isinstance(assets, str) else list(assets)
    gate(workspace, names, partition, **options)
    failures = _profile(workspace, names, partition, dbt_args, dbt)
    answers = gate(workspace, names, partition, **(options | {"wait": None}))
    for answer in answers:
        failure = (
            next(iter(failures.values()), None) if is_reader(answer.asset) else failures.get(answer.asset)
        )
        if failure and answer.verdict != "blocked":
            answer.usable, answer.verdict, answer.reason = False, "unknown", f"profile_failed: {failure}"
    return answers


def _profile(
    workspace: Workspace, names: list[str], partition: str | None, dbt_args: Sequence[str], dbt: str | None
) -> dict[str, str]:
    """Gives why, for each asset whose profile failed."""
    keys = [key for key in partitions.expand(partition) if key != WHOLE]
    with rechecker(workspace, dbt_args, dbt, None) as checker:
        with reading(workspace) as view:
            read = [asset for name in names if is_reader(name) for asset in Readers(view).assets_read(name)]
            found = [view.find(name) for name in names if not is_reader(name)]
            named = [definition.id for definition in found if definition and not definition.retired]
            if not (read or named):
                return {}  # the gate says no to what is unknown or retired
            chosen = checker.choose(view, named + read)
            wanted = [
                checker.wanted(
                    view,
                    definition,
                    [] if definition.id in read else as_last_profiled(view, definition, keys),
                )
                for definition in chosen
            ]
            first = [short_name(request.definition.id) for request in wanted if _is_first(view, request)]
        facts = checker.profile(wanted)
    if first:
        warnings.warn(
            f"This is the first profile of {join_truncated(first)} since it was built, "
            "so an earlier change cannot be seen.",
            RuntimeWarning,
            stacklevel=2,
        )
    return {fact.asset: fact.failure for fact in facts if fact.failure}


def _is_first(view: LedgerView, wanted: Wanted) -> bool:
    asset = wanted.definition.id
    found = (view.evaluator.evaluate(asset, key) for key in wanted.keys)
    return not view.evaluator.knowledge.state(asset).recipe or any(
        evaluation.evidence and not evaluation.version for evaluation in found
    )
