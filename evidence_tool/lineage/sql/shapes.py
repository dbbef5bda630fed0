"""The arithmetic shape of a metric's expression, and whether its values add up."""

from typing import Literal, NamedTuple

from sqlglot import exp

from evidence_tool.lineage.sql.parse import Tree

Shape = Literal["aggregate", "average", "sum", "ratio", "product", "window", "member", "other", "unknown"]
Additivity = Literal["additive", "semi_additive", "non_additive", "unknown"]


class Form(NamedTuple):
    """`additivity` assumes that any metrics in the expression add up. A `member` is one metric alone."""

    shape: Shape
    additivity: Additivity = "non_additive"


UNKNOWN = Form("unknown", "unknown")
MEMBER = Form("member", "additive")
WINDOW = Form("window")

_TRANSPARENT = (exp.Paren, exp.Cast, exp.Neg, exp.Alias, exp.Filter, exp.WithinGroup, exp.IgnoreNulls)
_SAFE_DIVISIONS = ("div0", "div0null", "try_divide", "divide")


def form_of(node: Tree) -> Form:
    while isinstance(node, _TRANSPARENT) or _is_zero_guard(node):
        node = node.this
    if isinstance(node, exp.Column):
        return MEMBER
    if isinstance(node, exp.Window):
        return WINDOW
    if isinstance(node, exp.AggFunc):
        adds = isinstance(node, exp.Sum | exp.Count | exp.CountIf) and not isinstance(node.this, exp.Distinct)
        return Form(
            "average" if isinstance(node, exp.Avg) else "aggregate", "additive" if adds else "non_additive"
        )
    if isinstance(node, exp.Add | exp.Sub):
        forms = [form_of(term.node) for term in _operands(node, exp.Add, exp.Sub)]
        return Form(
            "sum", "additive" if all(form.additivity == "additive" for form in forms) else "non_additive"
        )
    if isinstance(node, exp.Mul | exp.Div):
        return _product(node)
    if isinstance(node, exp.SafeDivide) or (
        isinstance(node, exp.Anonymous) and node.name.lower() in _SAFE_DIVISIONS
    ):
        return Form("ratio")
    # Rounding, or a guard around one value, keeps the shape but not the sum.
    values = [value for value in _outcomes(node) if value is not None and _varies(value)]
    shape = form_of(values[0]).shape if len(values) == 1 else "other"
    return Form(shape)


def _is_zero_guard(node: Tree) -> bool:
    if not isinstance(node, exp.Coalesce | exp.Nullif):
        return False
    others = node.expressions or [node.expression]
    return all(isinstance(other, exp.Literal) and other.name in ("0", "0.0") for other in others)


def _outcomes(node: Tree) -> list[Tree]:
    if isinstance(node, exp.Case):
        return [*(branch.args.get("true") for branch in node.args["ifs"]), node.args.get("default")]
    if isinstance(node, exp.If):
        return [node.args.get("true"), node.args.get("false")]
    return [node.this, *node.expressions] if isinstance(node, exp.Round | exp.Coalesce) else []


def _varies(node: Tree) -> bool:
    return node.find(exp.Column, exp.AggFunc, exp.Star) is not None


class _Operand(NamedTuple):
    node: Tree
    is_inverted: bool  # it is subtracted, or divides


def _operands(node: Tree, plain: type, inverse: type) -> list[_Operand]:
    """The operands of a chain such as `a * b / c`."""
    operands = []
    while type(node) in (plain, inverse):  # a loop, since the chain can be thousands long
        operands.append(_Operand(node.expression, type(node) is inverse))
        node = node.this
    return [*operands, _Operand(node, False)]


def _product(node: Tree) -> Form:
    factors = [factor for factor in _operands(node, exp.Mul, exp.Div) if _varies(factor.node)]
    if any(factor.is_inverted for factor in factors):
        return Form("ratio")
    if len(factors) == 1:
        return form_of(factors[0].node)
    return Form("product" if factors else "other")
