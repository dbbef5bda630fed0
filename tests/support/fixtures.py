"""A workspace with a clock that tests move, on either database."""

import json
from datetime import timedelta

import pytest
from click.testing import CliRunner

from evidence_tool.cli.main import main
from evidence_tool.common.times import Clock
from evidence_tool.store.workspace import Workspace
from tests.support.artifacts import START, Artifacts


class HandClock(Clock):
    def __init__(self):
        self.moment = START + timedelta(days=1)  # after every invocation that `Artifacts` dates itself
        self.on_sleep = lambda: None

    def now(self):
        return self.moment

    def advance(self, **length):
        self.moment += timedelta(**length)

    def sleep(self, seconds):
        self.advance(seconds=seconds)
        self.on_sleep()


def configure(workspace, **settings):
    """Write the workspace's evidence.yml."""
    (workspace.project_dir / "evidence.yml").write_text(json.dumps(settings))
    vars(workspace).pop("config", None)


def files_in(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and not path.name.endswith("-shm")
    }


@pytest.fixture
def artifacts(tmp_path):
    return Artifacts(tmp_path / "artifacts")


@pytest.fixture
def local_workspace(tmp_path):
    return Workspace(tmp_path, clock=HandClock())


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.integration)])
def workspace(request, tmp_path):
    url = request.getfixturevalue("postgres_url") if request.param == "postgresql" else None
    return Workspace(tmp_path, ledger=url, clock=HandClock())


@pytest.fixture
def tool(tmp_path, monkeypatch):
    """Runs the command line in the test's folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        result = CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
