"""Keeping the gate shut while `build` has dbt write the tables."""

from collections.abc import Iterator

from msgspec.structs import replace

from evidence_tool.artifacts.model import Asset, Project
from evidence_tool.store.transaction import StateTransaction, transaction
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.ancestry import children_of, reachable
from evidence_tool.verdict.definitions import define_project
from evidence_tool.verdict.describing import changed_definitions, moved_assets
from evidence_tool.verdict.facts import INSTANT, AssetFact, Report, Started, Stopped
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.observed import keys_at_grain
from evidence_tool.verdict.works import check_run_size


def mark_pending(
    workspace: Workspace,
    project: Project,
    assets: list[Asset],
    keys: list[str],
    token: str,
    *,
    full_refresh: bool = False,
    relocate: bool = False,
) -> list[Started]:
    """Mark the assets, and the views that show them. A build for another target marks nothing."""
    described = define_project(project, workspace.config.policy)
    partitioned = [asset for asset in assets if described[asset.id].dataset.partitioned]
    check_run_size(len(partitioned) * len(keys))  # before dbt has changed anything
    with transaction(workspace) as ledger:
        known = ledger.evaluator.knowledge.all_definitions()
        if not relocate and moved_assets(known, described, {asset.id for asset in assets}):
            return []
        # What is renamed or retired is for the run to say, if it gets that far.
        new = {
            asset: replace(definition, project="", placeholder=True)
            for asset, definition in described.items()
            if asset not in known
        }
        definitions = changed_definitions(known, new, project.name, is_newest=False)
        ledger.evaluator.knowledge.load_states(described)
        marks = list(_marks(ledger, project, assets, keys, token, full_refresh))
        marks = [
            replace(mark, keys=(WHOLE,)) if not described[mark.asset].dataset.partitioned else mark
            for mark in marks
        ]
        ledger.add(marks, definitions)
    return marks


def _marks(
    ledger: StateTransaction,
    project: Project,
    assets: list[Asset],
    keys: list[str],
    token: str,
    full_refresh: bool,
) -> Iterator[Started]:
    views = children_of(
        {asset.id: asset.parents for asset in project.assets.values() if asset.changes == "view"}
    )
    rebuilt = [
        asset.id
        for asset in assets
        if asset.changes == "whole"
        or (
            asset.changes != "view"
            and (full_refresh or not keys or (asset.changes == "unknown" and not asset.partition_column))
        )
    ]
    wholly = reachable(views, rebuilt)
    for asset_id in sorted(reachable(views, [asset.id for asset in assets])):
        asset = project.assets[asset_id]
        if asset.has_build:
            own = tuple(keys_at_grain(asset, keys)) or (WHOLE,)
            yield Started(
                at=ledger.moment_for(asset_id),
                asset=asset_id,
                keys=own,
                by=ledger.actor,
                producer=token,
                whole=asset_id in wholly,
            )


def end_pending(workspace: Workspace, marks: list[Started]) -> None:
    """What dbt never began gets its earlier state back."""
    if marks:
        with transaction(workspace) as ledger:
            ledger.add([_stop(ledger, mark) for mark in _standing(ledger, marks)])


def give_up(workspace: Workspace, marks: list[Started]) -> None:
    """dbt may have written the tables, and no evidence could be stored: they must not be usable."""
    if not marks:
        return
    with transaction(workspace) as ledger:
        statements: list[AssetFact] = []
        for mark in _standing(ledger, marks):
            statements.append(_stop(ledger, mark))
            keys = tuple(dict.fromkeys((*mark.keys, *[WHOLE] * mark.whole)))
            # Dated at the start, so that the run's own results end it, if `generate` can still record them.
            reason = "its evidence could not be stored"
            statements.append(
                Report(
                    at=mark.at + INSTANT,
                    asset=mark.asset,
                    keys=keys,
                    by=mark.by,
                    reason=reason,
                    succeeded=False,
                    began=mark.at,
                )
            )
        ledger.add(statements)


def _standing(ledger: StateTransaction, marks: list[Started]) -> Iterator[Started]:
    """The marks that no recorded build has ended."""
    evaluator = ledger.evaluator
    evaluator.knowledge.load_slots((mark.asset, key) for mark in marks for key in mark.keys)
    for mark in marks:
        is_rebuilding = mark.producer in evaluator.knowledge.state(mark.asset).rebuilding
        if is_rebuilding or any(
            mark.producer in evaluator.facts_at(mark.asset, key).started for key in mark.keys
        ):
            yield mark


def _stop(ledger: StateTransaction, mark: Started) -> Stopped:
    at = max(ledger.moment_for(mark.asset), mark.at + 2 * INSTANT)
    return Stopped(at=at, asset=mark.asset, keys=mark.keys, by=ledger.actor, producer=mark.producer)
