"""Code without its layout, for comparing what cannot be parsed, such as SQL with Jinja in it."""

import ast
import re

_TOKEN = re.compile(
    r"""(?P<quoted>'(?:[^'\\]|\\.)*'|"[^"]*"|`[^`]*`)"""
    r"|(?P<comment>--[^\n]*|/\*.*?(?:\*/|\Z)|\{#.*?(?:#\}|\Z))|\w+|\S",
    re.DOTALL,
)


def sql_words(code: str) -> list[str]:
    """Without comments, white space and, outside quotes, letter case."""
    tokens = (token for token in _TOKEN.finditer(code) if not token["comment"])
    return [token["quoted"] or token[0].lower() for token in tokens]


def python_words(code: str) -> list[str]:
    try:
        return [ast.dump(ast.parse(code))]
    except (SyntaxError, ValueError, RecursionError):
        return [code]
