"""The manual builds as a site, and a broken link stops that."""

import json
import shutil

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config
from mkdocs.exceptions import Abort

from tests.support.tools import ROOT


def test_the_site_has_every_page_in_its_search(tmp_path):
    build(load_config(str(ROOT / "mkdocs.yml"), site_dir=str(tmp_path)))
    index = json.loads((tmp_path / "search/search_index.json").read_text(encoding="utf-8"))
    pages = {entry["location"].partition(".html")[0] for entry in index["docs"]}
    assert pages == {"index", *(path.stem for path in ROOT.glob("docs/*.md"))}


@pytest.mark.parametrize("link", ["absent.md", "page.md#absent"])
def test_a_broken_link_stops_the_build(tmp_path, caplog, link):
    (tmp_path / "docs").mkdir()
    (tmp_path / "README.md").write_text("# Tool\n\n## The manual\n[Page](docs/page.md)\n")
    (tmp_path / "docs/page.md").write_text(f"# Page\n\n[Elsewhere]({link})\n")
    shutil.copy(ROOT / "mkdocs.yml", tmp_path)
    with pytest.raises(Abort):
        build(load_config(str(tmp_path / "mkdocs.yml"), hooks=[str(ROOT / "tests/support/site.py")]))
    assert link in caplog.text
