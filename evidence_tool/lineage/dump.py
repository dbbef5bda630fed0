"""The graph as JSON text, in pieces, since it can be far larger than the model."""

from collections.abc import Iterator
from typing import Any

import msgspec

from evidence_tool.lineage.schema import GraphLike

_LONG = 50  # a list of this many names is likely shared by many metrics


def graph_json(graph: GraphLike) -> Iterator[bytes]:
    """UTF-8 JSON with a line for each fact, so that two versions of a model diff well."""
    writer = _Writer()
    yield from writer.pieces(graph, b"\n")
    yield b"\n"


def _is_nested(value: Any) -> bool:
    if isinstance(value, dict):
        return "detail" in value or "warnings" in value or "nodes" in value
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


class _Writer:
    def __init__(self) -> None:
        self._long_lists: dict[int, bytes] = {}

    def pieces(self, value: Any, newline: bytes) -> Iterator[bytes]:
        inner = newline + b"  "
        is_dict = isinstance(value, dict)
        pending = [b"{" if is_dict else b"["]
        for number, (key, item) in enumerate(value.items() if is_dict else enumerate(value)):
            pending += (b"," if number else b"", inner, msgspec.json.encode(key) + b": " if is_dict else b"")
            if _is_nested(item):
                yield b"".join(pending)
                pending.clear()
                yield from self.pieces(item, inner)
            else:
                pending.append(self._line(item))
        yield b"".join([*pending, newline, b"}" if is_dict else b"]"])

    def _line(self, value: Any) -> bytes:
        if isinstance(value, list) and len(value) >= _LONG:
            if id(value) not in self._long_lists:
                self._long_lists = {id(value): self._encode(value)} | dict(list(self._long_lists.items())[:7])
            return self._long_lists[id(value)]
        return self._encode(value)

    @staticmethod
    def _encode(value: Any) -> bytes:
        return msgspec.json.format(msgspec.json.encode(value), indent=0)
