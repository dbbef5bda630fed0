"""The examples in docs/publish.md, so that tests run what users paste."""

import re

from tests.support.tools import ROOT


def example(holding):
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/publish.md").read_text(), re.DOTALL)
    (block,) = [one for one in blocks if holding in one]
    return block
