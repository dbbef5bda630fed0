"""The list of commands in `--help` is written out, so that showing it imports none of them."""

import subprocess
import sys

import click
import pytest

from evidence_tool.cli.main import COMMANDS, GROUPS, main

SUMMARIES = [(name, summary) for group in GROUPS.values() for name, (_, summary) in group.items()]


@pytest.mark.parametrize(("name", "summary"), SUMMARIES)
def test_a_summary_is_the_first_sentence_of_the_commands_own_help(name, summary):
    assert summary == main.get_command(click.Context(main), name).get_short_help_str(limit=1000)


def test_help_lists_each_command_once_and_imports_none():
    command = [sys.executable, "-X", "importtime", "-m", "evidence_tool", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert [done.stdout.count(f"\n  {name}  ") for name in COMMANDS] == [1] * len(COMMANDS)
    assert all(f"\n{heading}:\n" in done.stdout for heading in GROUPS)
    assert "click" in done.stderr and "sqlalchemy" not in done.stderr and "msgspec" not in done.stderr
