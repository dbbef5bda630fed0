"""A consumer's command that logs each of its calls."""

import json
import sys

from tests.support.fixtures import configure

LOG = """
import json, os, sys
told = {name[9:].lower(): value for name, value in os.environ.items() if name.startswith("EVIDENCE_")}
with open("calls", "a") as file:
    file.write(json.dumps(told | {"argv": sys.argv[1:]}) + "\\n")
calls = len(open("calls").readlines())
"""


def command(then="", *words):
    return [sys.executable, "-S", "-c", LOG + then, *words]


def calls(workspace, *fields):
    log = workspace.project_dir / "calls"
    found = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    return [tuple(call[field] for field in fields) for call in found]


def consume(workspace, then="", **settings):
    configure(
        workspace, consumers={"job": {"needs": ["orders", "people"], "command": command(then), **settings}}
    )
