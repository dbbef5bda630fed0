"""Keeping the gate shut while `build` has dbt write the tables."""

from evidence_tool.artifacts.model import Asset, Project
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.datasets import states
from evidence_tool.datasets.journal import journal
from evidence_tool.datasets.settle import register_project, withdraw
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.history import Slot
from evidence_tool.verdict.observed import keys_at_grain


def mark_pending(
    workspace: Workspace, project: Project, assets: list[Asset], keys: list[str], token: str
) -> list[Slot]:
    with journal(workspace) as changes:
        terms = register_project(changes, project, workspace.config.policy, changes.now)
        slots = [
            (asset.id, key)
            for asset in assets
            for key in (
                keys_at_grain(asset, keys) if keys and terms[asset.id].partitioned else [UNPARTITIONED]
            )
        ]
        for old in changes.standings(slots).values():
            changes.change(old, states.begin(old, token, changes.now))
    return slots


def end_pending(workspace: Workspace, slots: list[Slot], token: str) -> None:
    with journal(workspace) as changes:
        withdraw(changes, slots, token)


def give_up(workspace: Workspace, slots: list[Slot], token: str) -> None:
    """dbt may have written the tables, and no evidence could be stored: they must not be usable."""
    if not slots:
        return
    with journal(workspace) as changes:
        for old in changes.standings(slots).values():
            if token in old.at_work:
                changes.change(
                    old,
                    states.report(old, False, changes.now, "its evidence could not be stored", None, token),
                )
