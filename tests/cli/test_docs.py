"""The docs say what the product does."""

import re
import shlex

import click
import pytest
import yaml

import evidence_tool
from evidence_tool.cli.main import main
from evidence_tool.common.schemas import load_schema
from evidence_tool.common.yaml_files import parse_yaml
from evidence_tool.config.load import parse_config
from evidence_tool.config.settings import Config
from evidence_tool.verdict.reasons import REASONS
from tests.support.reference import contexts, reference
from tests.support.tools import ROOT

PAGES = {
    path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


def page(name):
    return PAGES[ROOT / "docs" / name]


def blocks(language):
    return [
        block for text in PAGES.values() for block in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    ]


def test_the_command_reference_is_current():
    assert page("commands.md") == reference(), "run `make docs`"


def test_each_command_has_an_example():
    assert [context.command_path for context in contexts() if "Example:" not in context.command.help] == []


def test_each_command_line_in_the_docs_parses():
    lines = {
        line
        for text in PAGES.values()
        for line in re.findall(r"(?m)^[ $]*evidence_tool ([a-z].*)$", text.replace("\\\n", ""))
    }
    assert len(lines) > 30
    for line in lines:
        words = shlex.split(re.split(r" [>|&]", line)[0], comments=True)
        context = click.Context(main)
        while isinstance(context.command, click.Group) and words and not words[0].startswith("-"):
            context = click.Context(context.command.get_command(context, words.pop(0)), parent=context)
        command = (
            context.command.get_command(context, "view")
            if context.command.name == "lineage"
            else context.command
        )
        command.make_context(line, words)


def test_each_evidence_yml_in_the_docs_is_valid():
    found = [
        block
        for block in blocks("yaml")
        if set(yaml.safe_load(block) if block[0] != "-" else ()) & set(Config.__struct_fields__)
    ]
    assert len(found) > 3
    assert all(parse_config(parse_yaml(block, "the docs")) != Config() for block in found)


@pytest.mark.parametrize(("code", "reason"), REASONS.items())
def test_each_reason_code_is_described(code, reason):
    assert f"| `{code}` | {reason.effect}{'*' if reason.adjustable else ''} |" in page(
        "reason-codes.md"
    ).replace("\\*", "*")


def test_each_field_setting_and_function_is_described():
    record, config = load_schema("run_evidence"), load_schema("evidence_config")
    settings = [
        config,
        config["$defs"]["rule"],
        config["$defs"]["consumer"],
        config["properties"]["lakehouse"],
    ]
    for name, wanted in {
        "records.md": [*record["properties"], *record["$defs"]["check"]["properties"]],
        "configuration.md": [setting for part in settings for setting in part["properties"]],
        "python.md": [name for name in evidence_tool.__all__ if getattr(evidence_tool, name)],
    }.items():
        assert [word for word in wanted if not re.search(rf"`{word}[`(]", page(name))] == [], name


def test_links_lead_somewhere():
    for path, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            linked = (path.parent / target).resolve() if target else path
            assert linked.exists(), (path, target)
            headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(linked, ""))
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ], (path, anchor)
    assert all(f"docs/{path.name}" in PAGES[ROOT / "README.md"] for path in ROOT.glob("docs/*.md"))
