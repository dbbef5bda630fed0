"""PIVOT and UNPIVOT, in the standard form and in DuckDB's short one."""

from dataclasses import replace

from sqlglot import exp

from evidence_tool.lineage.sql.parse import Tree
from evidence_tool.lineage.tracing.relations import Column, Origin, Relation, combined
from evidence_tool.lineage.tracing.scope import Scope


def pivoted(source: Relation, pivot: Tree, subqueries: list[Origin], scope: Scope) -> Relation:
    """The new columns depend on those that the pivot names. Their own names may depend on the data."""
    parts = [child for child in pivot.iter_expressions() if child.arg_key not in ("this", "alias", "with_")]
    meaning = Origin(meaning=hash(tuple(part.sql(normalize=True, comments=False) for part in parts)))
    inputs = Scope(scope.missing)
    inputs.add("", source)
    stars = [star for part in parts for star in part.find_all(exp.Star, exp.Columns)]
    if any(not isinstance(star.parent, exp.Count) for star in stars):
        row = combined([source.whole_row(), meaning, *subqueries])
        return Relation([], source.rows, rest=row).filtered_by([row], "pivot")

    def named(*keys: str) -> list[str]:
        columns = (column for part in parts if part.arg_key in keys for column in part.find_all(exp.Column))
        names = (part.name.lower() for column in columns for part in column.parts[-2:])
        return [name for name in dict.fromkeys(names) if source.find(name)]

    def origins(names: list[str]) -> list[Origin]:
        return [inputs.column([name]) for name in names]

    consumed, groups = named("expressions", "fields", "using"), named("group")
    made = combined([*origins(consumed), meaning, *subqueries])
    kept = source.without(set(consumed) - set(groups))
    if pivot.args.get("unpivot"):
        deciding = [made]  # a NULL gives no row
    else:
        if groups:
            kept = Relation([Column(name, inputs.column([name])) for name in groups], source.rows)
        # Each value of the pivoted column makes a column, and DuckDB may drop rows that have none.
        deciding = [
            kept.whole_row(),
            *origins(named("fields" if pivot.args.get("fields") else "expressions")),
        ]
    new = [Column(name.name.lower(), made.marked(name.name)) for name in pivot.args.get("columns") or ()]
    rest = combined([made, kept.rest]) if kept.rest else made
    return replace(kept, columns=kept.columns + new, rest=rest).filtered_by(deciding, "pivot")
