"""The commands of the README and of the tutorial, run in a copy of the checkout, print what is shown."""

import os
import re
import subprocess

import pytest

from tests.support.dbt import EXAMPLE, copy_from_root
from tests.support.tools import BIN, ROOT

pytestmark = pytest.mark.integration

RUN_ID = r"\d{8}T\d{6}Z-[0-9a-f]{10}"


def pattern(shown):
    """A line of three dots stands for any lines, and a run's id for any."""
    lines = [
        "(?:.*\n)*?" if line == "..." else re.escape(re.sub(RUN_ID, "RUN", line)) + "\n"
        for line in shown.strip().splitlines()
    ]
    return "".join(lines)


def follow(page, shell, folder):
    """Run each `$` line, and save each YAML block that begins with its file's name. Gives how many ran."""
    text, ran = (ROOT / page).read_text(encoding="utf-8"), 0
    for name, block in re.findall(r"```(?:console|yaml\n# (\S+))\n(.*?)```", text, re.DOTALL):
        if name:
            (folder / name).write_text(block)
        for step in re.split(r"(?m)^\$ ", block)[1:]:
            command, _, shown = step.partition("\n")
            printed = re.sub(RUN_ID, "RUN", shell(command, folder).stdout)
            assert re.fullmatch(pattern(shown), printed), f"$ {command}\n{printed}"
            ran += 1
    return ran


@pytest.fixture
def shell(tmp_path):
    folder = tmp_path
    copy_from_root(
        (*EXAMPLE, "evidence.yml", "examples", "Makefile", "pyproject.toml", "requirements"), folder
    )
    # The environment that runs the tests stands in for the one that `make demo` would install.
    (folder / ".venv").mkdir()
    for part in ("bin", "lib", "pyvenv.cfg"):
        (folder / ".venv" / part).symlink_to(BIN.parent / part)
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
        "env": environment,
        "text": True,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
    }
    return lambda command, cwd=folder: subprocess.run(command, cwd=cwd, **options)


def test_the_readme_is_true(shell, tmp_path):
    demo = shell("make demo")
    assert demo.returncode == 0, demo.stdout
    assert "91 records: 10 blocked, 1 with a note, 80 released." in demo.stdout
    assert demo.stdout.splitlines()[-2:] == ["reports/evidence.html", "reports/lineage.html"]
    assert follow("README.md", shell, tmp_path) > 3
    assert shell("evidence_tool validate reports/run_evidence && evidence_tool verify").returncode == 0


def test_the_tutorial_is_true(shell, tmp_path):
    assert shell("cp -r examples/tutorial rides").returncode == 0
    assert follow("docs/tutorial.md", shell, tmp_path / "rides") > 10
    assert shell("evidence_tool report && evidence_tool verify", tmp_path / "rides").returncode == 0
