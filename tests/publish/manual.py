"""The examples in the manual, so that tests run what users paste."""

import re

from tests.support.tools import ROOT


def example(holding, page="publish.md"):
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    (block,) = [block for block in blocks if holding in block]
    return block
