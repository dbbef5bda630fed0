"""The README's commands, run in a copy of the example, print what the README shows."""

import os
import re
import subprocess

import pytest

from tests.support.dbt import EXAMPLE, copy_from_root
from tests.support.tools import BIN, ROOT

pytestmark = pytest.mark.integration

BLOCKS = re.findall(r"```console\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
STEPS = [step.partition("\n")[::2] for block in BLOCKS for step in re.split(r"(?m)^\$ ", block)[1:]]
RUN_ID = r"\d{8}T\d{6}Z-[0-9a-f]{10}"


def pattern(shown):
    """A line of three dots stands for any lines, and a run's id for any."""
    lines = [
        "(?:.*\n)*?" if line == "..." else re.escape(re.sub(RUN_ID, "RUN", line)) + "\n"
        for line in shown.strip().splitlines()
    ]
    return "".join(lines)


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readme")
    copy_from_root(
        (*EXAMPLE, "evidence.yml", "examples", "Makefile", "pyproject.toml", "requirements"), folder
    )
    # The environment that runs the tests stands in for the one that `make demo` would install.
    (folder / ".venv").mkdir()
    (folder / ".venv/bin").symlink_to(BIN)
    (folder / ".venv/.demo").touch()
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS", "VENV"))
    }
    environment = inherited | {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "PYTHONDONTWRITEBYTECODE": "",
    }
    options = {
        "shell": True,
        "cwd": folder,
        "env": environment,
        "text": True,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
    }
    return lambda command: subprocess.run(command, **options)


def test_the_readme_is_true(shell):
    demo = shell("make demo")
    assert demo.returncode == 0, demo.stdout
    assert "91 records: 10 blocked, 1 with a note, 80 released." in demo.stdout
    assert demo.stdout.splitlines()[-2:] == ["reports/evidence.html", "reports/lineage.html"]
    assert len(STEPS) > 3
    for command, shown in STEPS:
        printed = re.sub(RUN_ID, "RUN", shell(command).stdout)
        assert re.fullmatch(pattern(shown), printed), f"$ {command}\n{printed}"
    assert shell("evidence_tool validate reports/run_evidence && evidence_tool verify").returncode == 0
