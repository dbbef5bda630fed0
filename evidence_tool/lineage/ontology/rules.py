"""The `derived_by` rules that are metrics: `Value == AGG[Concept.property WHERE link GROUP BY Concept]`."""

from typing import NamedTuple

from sqlglot import TokenType

from evidence_tool.lineage.sql.parse import tokenize

Path = tuple[str, ...]
_FUNCTIONS = ("SUM", "AVG", "MIN", "MAX", "COUNT", "MEDIAN")


class Rule(NamedTuple):
    function: str
    measure: Path  # a concept, and its property unless objects are counted
    group_by: str
    link: Path  # a concept and the relationships from it; empty with no WHERE
    link_end: str


def parse_rule(text: str, owner: str, concept: str) -> Rule | None:
    """None for a rule of any other form. With no GROUP BY, it is grouped by `concept`."""
    keywords = {TokenType.WHERE: "WHERE", TokenType.GROUP_BY: "GROUP BY", TokenType.EQ: "=="}
    words = [keywords.get(token.token_type, token.text) for token in tokenize(text, owner)]
    match words:
        case (
            [_, "==", function, "[", *body, "]"]
            | [function, "[", *body, "]"]
            | [function, "[", *body, "]", "==", _]
        ):
            if function.upper() not in _FUNCTIONS:
                return None
        case _:
            return None
    if body[-2:-1] == ["GROUP BY"]:
        body, concept = body[:-2], body[-1]
    cut = body.index("WHERE") if "WHERE" in body else len(body)
    measure = _path(body[:cut])
    link: Path | None
    match body[cut:]:
        case []:
            link, end = (), concept
        case [_, end, "==", *steps] | [_, *steps, "==", end] | [_, *steps, "(", end, ")"]:
            link = _path(steps)
        case _:
            return None
    return Rule(function.upper(), measure, concept, link, end) if measure and link is not None else None


def _path(words: list[str]) -> Path | None:
    names, dots = words[::2], words[1::2]
    is_path = (
        len(names) == len(dots) + 1 and set(dots) <= {"."} and all(name.isidentifier() for name in names)
    )
    return tuple(names) if is_path else None
