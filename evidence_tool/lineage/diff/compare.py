"""Compares two projects, and follows each edit down to metrics and exposures."""

from collections.abc import Iterator
from pathlib import Path

from evidence_tool.artifacts.code import manifest_in, read_project_code
from evidence_tool.artifacts.definitions import read_definitions
from evidence_tool.common.errors import ModelError
from evidence_tool.common.text import join_truncated
from evidence_tool.lineage.assets.nodes import with_assets
from evidence_tool.lineage.assets.walk import AssetColumn
from evidence_tool.lineage.diff.assets import Edit, TracedProject, asset_edits, trace_with_shared_catalog
from evidence_tool.lineage.diff.changes import Change, Diff, worst_first
from evidence_tool.lineage.diff.checks import check_changes
from evidence_tool.lineage.diff.metrics import metric_definitions
from evidence_tool.lineage.engine import Engine
from evidence_tool.lineage.impact import Reached, Walker
from evidence_tool.lineage.metric_columns import metric_columns
from evidence_tool.lineage.redaction import Verbatim
from evidence_tool.lineage.subjects import Subject


class _Version:
    def __init__(self, target_dir: Path, project: TracedProject) -> None:
        graph = with_assets(Engine(target_dir=target_dir).shared_lineage(), *project, Verbatim())
        self.project, self.definitions = project, read_definitions(target_dir)
        self.walker = Walker(graph)
        self.metrics = metric_definitions(self.definitions, self.walker.index)
        self.reads = {name: sorted(read.columns) for name, read in metric_columns(graph).items()}
        self.exposures: dict[str, set[str]] = {
            node["id"]: set() for node in graph["nodes"] if node["kind"] == "exposure"
        }
        for edge in (edge for edge in graph["edges"] if edge["kind"] == "exposes"):
            self.exposures[edge["target"]].add(edge["source"])

    def name_of(self, asset: str, column: str | None = None) -> str:
        return ".".join(filter(None, [self.walker.assets.assets[asset]["name"], column]))

    def downstream(self, edits: list[Edit], nodes: set[str]) -> Reached:
        places = (place for edit in edits for place in self.walker.assets.places(edit.asset, edit.column))
        return self.walker.downstream(Subject([], frozenset(nodes), places=frozenset(places)))


def compare(state_dir: Path, target_dir: Path) -> Diff:
    """What the project in `target_dir` changes, against the one in `state_dir`."""
    for folder in (state_dir, target_dir):
        if not manifest_in(folder).exists():
            raise ModelError(f"{folder} has no manifest.json. `dbt docs generate` writes it.", "unreadable")
    if manifest_in(state_dir).samefile(manifest_in(target_dir)):
        raise ModelError(
            "--state is the project's own target folder. Give that of the other version.", "usage"
        )
    before, after = read_project_code(state_dir), read_project_code(target_dir)
    old, new = (
        _Version(state_dir, trace_with_shared_catalog(before, after)),
        _Version(target_dir, trace_with_shared_catalog(after, before)),
    )
    return _Comparison(old, new).diff()


class _Comparison:
    def __init__(self, old: _Version, new: _Version) -> None:
        self._old, self._new = old, new
        self._edits = list(asset_edits(old.project, new.project))
        self._node_edits = {**self._metric_edits(), **self._exposure_edits()}  # by node id
        self._broken, self._changed = (
            new.downstream(
                [edit for edit in self._edits if edit.change == kind],
                {key for key, change in self._node_edits.items() if change.change == kind},
            )
            for kind in ("broken", "changed")
        )

    def diff(self) -> Diff:
        old, new = self._old, self._new
        assets = list(self._asset_changes())
        sides = (old.project, new.project)
        uncertain = {
            side.code.assets[key].shown_name
            for side in sides
            for key, asset in side.assets.items()
            if asset.not_understood
        }
        return Diff(
            models=worst_first([change for place, change in assets if place.column is None]),
            columns=worst_first([change for place, change in assets if place.column]),
            metrics=worst_first(self._node_changes("metric:")),
            exposures=worst_first(self._node_changes("exposure:")),
            checks=worst_first(
                check_changes(old.definitions, old.project.code, new.definitions, new.project.code)
            ),
            not_understood=sorted(uncertain),
        )

    def _metric_edits(self) -> dict[str, Change]:
        old, new = self._old, self._new
        changes = [Change(name, "removed") for name in old.metrics if name not in new.metrics]
        for name, definition in new.metrics.items():
            lost = [
                new.name_of(*column)
                for column in new.reads[name]
                if new.project.lacks(*column)
                and not (old.project.lacks(*column) and column in old.reads.get(name, ()))
            ]
            if lost:
                changes.append(Change(name, "broken", f"it reads {join_truncated(lost)}, which is not there"))
            elif name not in old.metrics:
                changes.append(Change(name, "added"))
            elif definition != old.metrics[name]:
                changes.append(Change(name, "changed", "its definition changes"))
        return {f"metric:{change.name}": change for change in changes}

    def _exposure_edits(self) -> dict[str, Change]:
        old, new = self._old.exposures, self._new.exposures
        removed = [edit for edit in self._edits if edit.change == "removed"]
        changes = {}
        for key in {*old, *new}:
            name = key.removeprefix("exposure:")
            if key not in old or key not in new:
                changes[key] = Change(name, "added" if key in new else "removed")
            elif lost := [
                self._old.name_of(edit.asset, edit.column)
                for edit in removed
                if f"asset:{edit.asset}" in new[key]
            ]:
                changes[key] = Change(name, "broken", f"it may read {join_truncated(lost)}, which is removed")
            elif old[key] != new[key]:
                changes[key] = Change(name, "changed", "it depends on other models or metrics")
        return changes

    def _asset_changes(self) -> Iterator[tuple[AssetColumn, Change]]:
        edited = {AssetColumn(edit.asset, edit.column): edit for edit in self._edits}
        for place, edit in edited.items():
            side = self._old if edit.change == "removed" else self._new
            yield place, Change(side.name_of(*place), edit.change, edit.reason)
        for place in (self._broken.places | self._changed.places) - edited.keys():
            name = self._new.name_of(*place)
            if place not in self._broken.places:
                is_whole = place.column and AssetColumn(place.asset) in self._changed.places
                reason = "the rows of its model change" if is_whole else "what it reads changes"
                yield place, Change(name, "changed", reason, is_direct=False)
            elif place.column is None:
                yield place, Change(name, "broken", "a model that it needs breaks", is_direct=False)

    def _node_changes(self, prefix: str) -> list[Change]:
        changes = {key: change for key, change in self._node_edits.items() if key.startswith(prefix)}
        for key in (key for key in self._broken.nodes | self._changed.nodes if key.startswith(prefix)):
            name, own = key.removeprefix(prefix), changes.get(key)
            if key in self._broken.nodes and not (own and own.change == "broken"):
                changes[key] = Change(name, "broken", "something that it needs breaks", is_direct=False)
            elif own is None:
                changes[key] = Change(
                    name, "changed", f"it reads {self._changed_inputs(key)}", is_direct=False
                )
        return list(changes.values())

    def _changed_inputs(self, key: str) -> str:
        new, places = self._new, self._changed.places
        if key in new.exposures:
            touched = self._changed.nodes | {f"asset:{place.asset}" for place in places}
            names = [new.walker.index.nodes[parent]["name"] for parent in new.exposures[key] & touched]
        else:
            columns = new.reads[key.removeprefix("metric:")]
            names = [new.name_of(*column) for column in columns if AssetColumn(*column) in places]
        return join_truncated(sorted(names)) or "rows or metrics that change"
