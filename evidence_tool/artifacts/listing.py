"""The output of `dbt ls --output json`."""

from contextlib import suppress

import msgspec


class _Line(msgspec.Struct):
    unique_id: str


def read_listing(output: bytes) -> set[str]:
    """The ids listed. dbt prints warnings and macros' own output among them."""
    ids = set()
    for line in output.splitlines():
        with suppress(msgspec.DecodeError, UnicodeError):
            ids.add(msgspec.json.decode(line[max(line.find(b"{"), 0) :], type=_Line).unique_id)
    return ids
