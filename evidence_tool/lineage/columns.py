"""Follows fields, through the fields they build on, to physical columns."""

from typing import NamedTuple

from evidence_tool.lineage.model import Problem, SemanticModel, Use


class FieldOrigin(NamedTuple):
    """What lies behind a field or a source's column."""

    uses: frozenset[Use]  # the columns of datasets' sources
    columns: tuple[str, ...]  # physical, as `table.column`
    problems: tuple[tuple[str, Problem], ...]  # each with its dataset


class FieldTracer:
    def __init__(self, model: SemanticModel) -> None:
        self._datasets = model.datasets
        self._origins: dict[Use, FieldOrigin] = {}

    def origin(self, use: Use) -> FieldOrigin:
        wanted = use.untested
        stack, opened = [wanted], set()  # not recursion: fields can build on each other without bound
        while wanted not in self._origins:
            key = stack[-1]
            item = self._datasets[key.dataset].fields[key.name] if key.is_field else None
            if key in self._origins:
                stack.pop()
            elif item is None:
                self._origins[key] = self._column(key.dataset, key.name)
            elif key not in opened:
                opened.add(key)
                stack += [part.untested for part in item.uses if part.untested not in opened]
            else:
                self._origins[key] = self._combined(key.dataset, item.uses, item.problems)
        return self._origins[wanted]

    def _column(self, dataset: str, name: str) -> FieldOrigin:
        source = self._datasets[dataset].source
        columns = source.outputs.behind(name)
        problems = []
        if columns is None and source.problem is None:
            message = "a column that a field or metric reads cannot be traced through its query"
            problems.append((dataset, Problem(message, hides_reads=False)))
        return FieldOrigin(
            frozenset([Use(dataset, name, False)]), tuple(sorted(columns or ())), tuple(problems)
        )

    def _combined(self, dataset: str, parts: tuple[Use, ...], own: tuple[Problem, ...]) -> FieldOrigin:
        # A part with no origin yet is in a cycle of fields, so its name must mean the column.
        origins = [
            self._origins.get(part.untested) or self._column(part.dataset, part.name) for part in parts
        ]
        if len(parts) == 1 and not parts[0].tested and not own:
            return origins[0]
        uses = frozenset(
            use._replace(tested=True) if part.tested else use
            for part, origin in zip(parts, origins, strict=True)
            for use in origin.uses
        )
        problems = [(dataset, problem) for problem in own] + [
            problem for origin in origins for problem in origin.problems
        ]
        columns = sorted({column for origin in origins for column in origin.columns})
        return FieldOrigin(uses, tuple(columns), tuple(dict.fromkeys(problems)))
