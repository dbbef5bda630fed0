"""Lenient access to a document that people wrote, with errors that say where the fault is."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evidence_tool.common import limits
from evidence_tool.common.errors import EvidenceError, ModelError
from evidence_tool.common.files import read_bytes
from evidence_tool.common.yaml_files import parse_yaml

# JSON may write a character beyond U+FFFF as two escapes. That is the one part of it that YAML lacks.
_ESCAPED_PAIR = re.compile(rb"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)


def load(source: Path | str, name: str, code: str) -> Any:
    """The YAML or JSON document in a file or a text. A fault is a `ModelError` with `code`."""
    try:
        if isinstance(source, str):
            return parse_yaml(source, name)
        data = read_bytes(source, limits.MODEL_BYTES)
        if source.suffix.lower() == ".json":
            data = _ESCAPED_PAIR.sub(
                lambda pair: json.loads(b'"%s"' % pair[1]).encode() if pair[1] else pair[0], data
            )
        return parse_yaml(data, name)
    except EvidenceError as error:
        raise ModelError(str(error), code) from error


@contextmanager
def faults_in(file: str, code: str | None = None) -> Iterator[None]:
    """Puts the file's name on each `ModelError`, and `code` in place of its own."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{file}: {error}", code or error.code) from error


def as_text(value: Any) -> str | None:
    """A scalar as text: YAML reads a name such as `2024` or `true` as something else."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int | float) else None


class Entry:
    """A mapping in the document. Unknown keys are ignored, since the formats are drafts that still move."""

    __slots__ = ("place", "values")

    def __init__(self, values: Any, place: str) -> None:
        if not isinstance(values, dict):
            raise ModelError(f"{place} is not a mapping. Write it as `key: value` lines.", "invalid")
        self.values: dict[str, Any] = values
        self.place = place

    def wrong(self, key: str, wanted: str) -> ModelError:
        return ModelError(f"`{key}` of {self.place} must be {wanted}. Correct it.", "invalid")

    def text(self, key: str) -> str | None:
        value = self.values.get(key)
        if isinstance(value, dict | list):
            raise self.wrong(key, "text")
        return as_text(value) or None

    def required(self, key: str) -> str:
        if (text := self.text(key)) is None:
            raise ModelError(f"{self.place} has no `{key}`. Add one.", "invalid")
        return text

    def items(self, key: str) -> list[Any]:
        """A list, where one item may stand alone."""
        value = self.values.get(key)
        return value if isinstance(value, list) else [] if value is None else [value]

    def texts(self, key: str) -> list[str]:
        return self.as_texts(key, self.items(key))

    def as_texts(self, key: str, values: list[Any]) -> list[str]:
        texts = [text for value in values if (text := as_text(value))]
        if len(texts) != len(values):
            raise self.wrong(key, "a list of names")
        return texts

    def entry(self, key: str) -> "Entry":
        value = self.values.get(key)
        return Entry({} if value is None else value, f"`{key}` of {self.place}")

    def entries(self, key: str, noun: str, *, name_key: str = "name", nested: bool = True) -> list["Entry"]:
        """The mappings under `key`, each placed by its name, or by its position if it has none."""
        within = f" of {self.place}" if nested else ""
        found = []
        for number, item in enumerate(self.items(key), 1):
            name = as_text(item.get(name_key)) if isinstance(item, dict) else None
            found.append(Entry(item, f"{noun} `{name}`{within}" if name else f"{noun} {number}{within}"))
        return found


def choose(entries: list[Entry], wanted: str | None, noun: str, option: str) -> Entry:
    """The entry of that name, or the only one."""
    names = [entry.text("name") or str(number) for number, entry in enumerate(entries, 1)]
    if wanted is None and len(entries) == 1:
        return entries[0]
    if wanted is not None and names.count(wanted) == 1:
        return entries[names.index(wanted)]
    listed = ", ".join(f"`{name}`" for name in names) or "none"
    cause = f"it holds several {noun}s" if wanted is None else f"it holds no single {noun} named `{wanted}`"
    raise ModelError(f"{cause}. Choose with {option} from: {listed}.", "choice")
