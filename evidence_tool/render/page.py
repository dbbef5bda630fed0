"""Assembles a page of render/pages/ into one HTML file that needs no network, and may not use it."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from jinja2 import Environment, FileSystemLoader, StrictUndefined

_PAGES = Path(__file__).parent / "pages"
_COMMON_STYLES = ("theme.css", "shell.css", "panel.css")
_COMMON_SCRIPTS = ("dom.js", "shell.js", "verdicts.js", "panel.js")


def render_page(
    template: str, *, title: str, data: Any, styles: Sequence[str], scripts: Sequence[str], **context: Any
) -> str:
    """The page, from a template that extends base.html.

    `styles` and `scripts` follow the common ones, in order. The scripts share one scope, in which `DATA`
    is `data`. The policy allows just these, so set styles through `element.style`, not in the markup.
    """
    style, script = _joined([*_COMMON_STYLES, *styles]), _joined([*_COMMON_SCRIPTS, *scripts])
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    # With no `<` in it, no text can end the element that holds the data, or open a comment there.
    embedded = msgspec.json.encode(data).replace(b"<", b"\\u003c").decode()
    environment = Environment(
        loader=FileSystemLoader(_PAGES), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    return environment.get_template(template).render(
        title=title, policy=policy, style=style, script=script, embedded=embedded, **context
    )


def _joined(names: list[str]) -> str:
    return "\n".join((_PAGES / name).read_text(encoding="utf-8") for name in names)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
