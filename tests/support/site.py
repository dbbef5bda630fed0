"""MkDocs hooks. The README is the site's first page, and its table of pages gives their order."""

import re
from pathlib import Path

from mkdocs.structure.files import File


def _root(config):
    return Path(config.docs_dir).parent


def _readme(config):
    return (_root(config) / "README.md").read_text(encoding="utf-8")


def on_config(config):
    pages = re.findall(r"\]\(docs/([\w-]+\.md)\)", _readme(config).partition("\n## The manual\n")[2])
    config.nav = ["index.md", *dict.fromkeys(pages)]


def on_files(files, config):
    files.append(File.generated(config, "index.md", content=_readme(config).replace("](docs/", "](")))
    # The site gets a copy of each file outside docs/ that a page links to, such as a schema.
    text = "".join(page.content_string for page in files.documentation_pages())
    for name in sorted(set(re.findall(r"\]\(\.\./([^)#]+)", text))):
        if (path := _root(config) / name).is_file():
            files.append(File.generated(config, name, abs_src_path=str(path)))


def on_page_markdown(markdown, **_):
    return markdown.replace("](../", "](")
