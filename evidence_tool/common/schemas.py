"""The JSON Schemas in `schemas/`, which the wheel carries inside the package."""

import json
from functools import cache
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parent.parent


@cache
def load_schema(name: str) -> dict[str, Any]:
    packaged = _PACKAGE / "schemas"
    folder = packaged if packaged.is_dir() else _PACKAGE.parent / "schemas"
    schema: dict[str, Any] = json.loads((folder / f"{name}.schema.json").read_bytes())
    return schema
