"""Gives a report's cells the commands that `explain` would print, the newest partitions first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from evidence_tool.common import partitions
from evidence_tool.datasets.repair import Command
from evidence_tool.datasets.trust import Trust
from evidence_tool.review.next_steps import commands_for, commands_for_reader
from evidence_tool.review.report_cells import Placed
from evidence_tool.review.report_model import Pool
from evidence_tool.review.report_readers import ReaderRow
from evidence_tool.store.view import LedgerView
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.ancestry import reachable
from evidence_tool.verdict.keys import WHOLE

# Each cell's commands take a walk over its descendants, so a project that is blocked throughout would take
# hours. Past this much work, counted in assets walked, a cell offers the `explain` command instead.
_BUDGET = 50_000
_FOR_EACH_CELL = 30


class CommandWriter:
    def __init__(self, workspace: Workspace, view: LedgerView, pool: Pool[Any]) -> None:
        self._workspace, self._view, self._pool = workspace, view, pool
        self._left = _BUDGET

    def write(self, cells: list[Placed], readers: list[ReaderRow], keys: list[str]) -> None:
        cells_at: dict[str, list[Placed]] = defaultdict(list)
        for placed in cells:
            cells_at[placed.key].append(placed)
        readers_at: dict[str, dict[Trust, list[ReaderRow]]] = defaultdict(lambda: defaultdict(list))
        for row, key, trust in self._held(readers, keys):
            readers_at[key][trust].append(row)
        for key in sorted({*cells_at, *readers_at}, reverse=True):
            if self._left <= 0:
                return
            self._workspace.progress(f"Working out the commands for {key}")
            self._view.evaluator.knowledge.forget_facts()
            self._of_cells(cells_at[key], key)
            for trust, rows in readers_at[key].items():
                if self._can_afford(cause.asset for cause in trust.causes):
                    numbers = self._numbers(
                        commands_for_reader(self._workspace, self._view, trust.causes, key)
                    )
                    for row in rows:
                        row["commands"][key] = numbers

    def _of_cells(self, cells: list[Placed], key: str) -> None:
        evaluator = self._view.evaluator
        evaluator.knowledge.load([placed.asset for placed in cells], [key, *partitions.parts(key)])
        for placed in cells:
            if self._can_afford([placed.asset]):
                commands = commands_for(self._workspace, self._view, evaluator.answer(placed.asset, key), key)
                placed.cell.amend(self._pool, commands=self._numbers(commands))

    def _held(self, readers: list[ReaderRow], keys: list[str]) -> Iterator[tuple[ReaderRow, str, Trust]]:
        for row in readers:
            for key, number in (
                [(WHOLE, row["whole"])] if "whole" in row else zip(keys, row["cells"], strict=True)
            ):
                if (trust := self._pool.values[number]).verdict in ("blocked", "unknown"):
                    yield row, key, trust

    def _can_afford(self, assets: Iterable[str]) -> bool:
        if self._left <= 0:
            return False
        self._left -= _FOR_EACH_CELL + len(reachable(self._view.graph.children, assets))
        return True

    def _numbers(self, commands: list[Command]) -> tuple[int, ...]:
        return tuple(self._pool(tuple(command)) for command in commands)
