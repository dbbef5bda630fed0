"""A user's YAML file, to which list items can be added while every existing character stays.

ruamel.yaml says where each node is, and new text is put in there. Dumping the whole document again would
change its indents, quotes and line breaks.
"""

import re
from copy import copy
from functools import cached_property
from pathlib import Path
from textwrap import indent
from typing import Any, NamedTuple

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from evidence_tool.common import limits
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.files import read_bytes, write_text
from evidence_tool.common.yaml_files import parse_yaml

Place = tuple[str | int, ...]  # the keys and positions that lead from the root to a mapping

_BOM = "\ufeff"
_ONE_LINE = 1 << 30  # as a width: never fold
_LINE = re.compile(r"( *)(.*)\n")


class NotEditableError(Exception):
    """Its message says why, as a clause about the file."""


class _Insertion(NamedTuple):
    position: int
    depth: int  # of the list; where two end on one line, the inner one's items come first
    text: str


class YamlDocument:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            source = read_bytes(path, limits.ARTIFACT_BYTES).decode()
            self._bom = _BOM if source.startswith(_BOM) else ""
            self._line_end = "\r\n" if "\r\n" in source else "\n"
            self._text = source.removeprefix(_BOM) + ("" if source.endswith("\n") else self._line_end)
            parse_yaml(self._text, path.name)  # bounds nesting and aliases, and refuses a repeated key
            self.data = _as_dbt_reads(self._text)
        except EvidenceError as error:
            raise NotEditableError(str(error).rstrip(".")) from error
        except (UnicodeError, yaml.YAMLError, ValueError) as error:
            raise NotEditableError("it is not YAML in UTF-8") from error
        self._insertions: list[_Insertion] = []
        self._appended: list[tuple[Place, str, list[Any]]] = []

    def is_merged_in(self, place: Place, key: str) -> bool:
        """Whether the mapping has the key only through `<<`."""
        if "<<" not in self._text or key not in _follow(self.data, place):
            return False
        return _pair(self._nodes_to(place)[-1], key) is None

    def append(self, place: Place, key: str, items: list[Any]) -> None:
        """Add to the mapping's own list of that key, which is made if need be. `save` writes it."""
        *outer, mapping = self._nodes_to(place)
        pair = _pair(mapping, key)
        if any(node.anchor for node in (*outer, mapping, *(pair or ()))):
            raise NotEditableError("a YAML anchor shares that part of it")
        if pair is None:
            position, text = self._new_key(mapping, key, items)
        elif isinstance(pair[1], SequenceNode):
            position, text = self._more_items(pair[1], items)
        elif isinstance(pair[1], ScalarNode) and not pair[1].value and not mapping.flow_style:
            column = pair[0].start_mark.column + self._dash_indent
            position, text = self._line_after(pair[0].end_mark.index), self._block(items, column)
        else:
            raise NotEditableError(f"its `{key}` is not a list")
        self._insertions.append(_Insertion(position, len(place), text))
        self._appended.append((place, key, items))

    def save(self) -> None:
        """Write the file, if dbt would read in it just what it did before and the new items."""
        parts, done = [], 0
        for insertion in sorted(
            self._insertions, key=lambda insertion: (insertion.position, -insertion.depth)
        ):
            parts += [self._text[done : insertion.position], insertion.text.replace("\n", self._line_end)]
            done = insertion.position
        text = "".join([*parts, self._text[done:]])
        expected = _unshared(self.data)
        for place, key, items in self._appended:
            mapping = _follow(expected, place)
            mapping[key] = [*(() if self.is_merged_in(place, key) else mapping.get(key) or ()), *items]
        try:
            is_right = _as_dbt_reads(text) == expected
        except yaml.YAMLError:
            is_right = False
        if not is_right:
            raise NotEditableError("its layout is too unusual to add to safely")
        mode = self.path.stat().st_mode
        write_text(self.path, self._bom + text)
        self.path.chmod(mode)

    @cached_property
    def _root(self) -> Any:
        try:
            return YAML(typ="safe", pure=True).compose(self._text)
        except YAMLError as error:
            raise NotEditableError("its layout is too unusual to add to safely") from error

    @cached_property
    def _dash_indent(self) -> int:
        """How far this file sets a list's dashes in from its key."""
        lists = (value for _, value in self._root.value if isinstance(value, SequenceNode))
        columns = (self._dash_column(value) for value in lists if not value.flow_style)
        return next(columns, 2 + self._root.start_mark.column) - int(self._root.start_mark.column)

    def _nodes_to(self, place: Place) -> list[Any]:
        nodes = [self._root]
        for step in place:
            if isinstance(step, int):
                nodes.append(nodes[-1].value[step])
            elif pair := _pair(nodes[-1], step):
                nodes.append(pair[1])
            else:
                raise NotEditableError("a YAML anchor shares that part of it")
        return nodes

    def _new_key(self, mapping: MappingNode, key: str, items: list[Any]) -> tuple[int, str]:
        if mapping.flow_style:
            return self._in_flow(mapping, f"{key}: {_flow(items)}")
        column = mapping.value[0][0].start_mark.column
        text = f"{' ' * column}{key}:\n{self._block(items, column + self._dash_indent)}"
        following = _pair(mapping, "columns") or _pair(mapping, "versions")
        if following and following[0] is not mapping.value[0][0]:
            return self._above(following[0].start_mark.index, column), text
        return self._end_of_block(mapping.value[-1][0].start_mark.index, column), text

    def _more_items(self, sequence: SequenceNode, items: list[Any]) -> tuple[int, str]:
        if sequence.flow_style:
            return self._in_flow(sequence, _flow(items)[1:-1])
        column = self._dash_column(sequence)
        return self._end_of_block(sequence.start_mark.index, column + 1, dashes_at=column), self._block(
            items, column
        )

    def _in_flow(self, node: Any, text: str) -> tuple[int, str]:
        """After the last item, and so before any comma or comment that follows it."""
        if not node.value:
            return node.start_mark.index + 1, text
        last = node.value[-1][1] if isinstance(node, MappingNode) else node.value[-1]
        return (node.start_mark.index + 1, f"{text}, ") if last.anchor else (last.end_mark.index, f", {text}")

    def _dash_column(self, sequence: SequenceNode) -> int:
        """Read from the text, since an anchor on the list moves the node's start."""
        dash = re.compile(r"(?m)^( *)-").search(self._text, self._line_start(sequence.start_mark.index))
        return len(dash[1]) if dash else 0

    def _end_of_block(self, index: int, column: int, dashes_at: int | None = None) -> int:
        """Just after the last line, from that of `index` on, which is set in as far as `column`."""
        end = self._line_after(index)
        for line in _LINE.finditer(self._text, end):
            depth, content = len(line[1]), line[2].strip()
            if content and (
                depth >= column or (depth == dashes_at and content.partition(" ")[0] in ("-", "]"))
            ):
                end = line.end()
            elif content and not content.startswith("#"):
                break
        return end

    def _above(self, index: int, column: int) -> int:
        """The start of a key's line, or of the comments that stand over it."""
        start = self._line_start(index)
        while start and self._text.startswith(" " * column + "#", previous := self._line_start(start - 1)):
            start = previous
        return start

    def _line_start(self, index: int) -> int:
        return self._text.rfind("\n", 0, index) + 1

    def _line_after(self, index: int) -> int:
        return self._text.index("\n", index) + 1

    def _block(self, items: list[Any], column: int) -> str:
        return indent(block_yaml(items, indent_lists=self._dash_indent > 0), " " * column)


def block_yaml(value: Any, indent_lists: bool = True) -> str:
    """As dbt users write it. PyYAML quotes what dbt would misread, such as a column called `no`."""
    dumper = _IndentedDumper if indent_lists else yaml.SafeDumper
    return yaml.dump(_unshared(value), Dumper=dumper, sort_keys=False, allow_unicode=True, width=_ONE_LINE)


class _IndentedDumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _flow(items: list[Any]) -> str:
    settings: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": _ONE_LINE}
    return str(yaml.safe_dump(_unshared(items), default_flow_style=True, **settings)).strip()


def _as_dbt_reads(text: str) -> Any:
    return yaml.load(text, yaml.CSafeLoader)


def _unshared(value: Any) -> Any:
    """A copy in which nothing is an alias of anything else."""
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    return [_unshared(item) for item in value] if isinstance(value, list) else copy(value)


def _follow(value: Any, place: Place) -> Any:
    for step in place:
        value = value[step]
    return value


def _pair(mapping: MappingNode, key: str) -> tuple[Node, Node] | None:
    return next((pair for pair in mapping.value if pair[0].value == key), None)
