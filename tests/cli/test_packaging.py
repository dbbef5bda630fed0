"""The tool as users install it: outside the checkout, with no dbt and no extras."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support.dbt import copy_from_root
from tests.support.tools import BIN, ROOT

pytestmark = pytest.mark.integration


def run(*command, cwd=None, status=0):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(params=["wheel", "git"])
def installed(request, tmp_path):
    source, venv = tmp_path / "source", tmp_path / "venv"
    copy_from_root(
        ("evidence_tool", "macros", "schemas", "pyproject.toml", "README.md", ".gitignore"), source
    )
    if request.param == "wheel":
        run(BIN / "uv", "build", "--out-dir", tmp_path / "dist", source)  # by way of the sdist
        (package,) = (tmp_path / "dist").glob("*.whl")
    else:
        git = (
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "commit.gpgsign=false",
        )
        for words in (("init",), ("add", "."), ("commit", "-m", "A release")):
            run(*git, *words, cwd=source)
        package = f"git+{source.as_uri()}"
    run(BIN / "uv", "venv", "--python", BIN / "python", venv)
    run(
        BIN / "uv",
        "pip",
        "install",
        "--python",
        venv,
        "--constraints",
        ROOT / "requirements/dev.txt",
        package,
    )
    shutil.rmtree(source)
    return venv / "bin"


def test_it_works_alone(installed, artifacts, tmp_path):
    def tool(*words, status=0):
        return run(installed / "evidence_tool", *words, cwd=tmp_path, status=status)

    target, model = (
        artifacts.model("orders").build(),
        shutil.copy(ROOT / "examples/ossie/shop.yaml", tmp_path),
    )
    (tmp_path / "dbt_project.yml").write_text("name: shop")
    assert not (installed / "dbt").exists() and list(
        installed.parent.glob("lib/*/site-packages/evidence_tool/py.typed")
    )
    assert "Wrote" in tool("init", "--target-dir", target)
    assert "1 released" in tool("generate", "--target-dir", target)
    assert "0 not valid" in tool("validate", "reports")
    for words in (("report",), ("lineage", "view", "--model", model, "--no-open")):
        assert "</script>" in (tmp_path / tool(*words).strip()).read_text(encoding="utf-8")
    assert "version" in run(installed / "python", "-m", "evidence_tool", "--version", cwd=tmp_path)

    assert 'pip install ".[postgres]"' in tool(
        "gate", "orders", "--ledger", "postgresql://127.0.0.1:1/none", status=2
    )
    (tmp_path / "evidence.yml").write_text(json.dumps({"lakehouse": {"catalog": "lake"}}))
    assert 'pip install ".[iceberg]"' in tool("generate", "--target-dir", target, status=2)
