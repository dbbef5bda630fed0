import os

import pytest

from evidence_tool.store.workspace import Workspace
from tests.publish.stand_ins import Server
from tests.support.artifacts import Artifacts
from tests.support.service import serving
from tests.support.team import Team
from tests.support.verdicts import DAY, NEXT_DAY


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


def started(workspace):
    """DAY is released, and `orders` failed at NEXT_DAY."""
    team = Team(workspace, Artifacts(workspace.project_dir / "artifacts"))
    team.build(DAY)
    team.build(NEXT_DAY, {"orders:row_count": "fail"})
    with serving(workspace) as api:
        api.team, api.workspace = team, workspace
        yield api


@pytest.fixture
def api(workspace):
    """On either database, with a clock that the test moves."""
    yield from started(workspace)


@pytest.fixture(scope="module")
def shared_api(tmp_path_factory):
    """For the tests that change nothing that another asks about."""
    yield from started(Workspace(tmp_path_factory.mktemp("service")))


@pytest.fixture
def server():
    stand_in = Server()
    yield stand_in
    stand_in.stop()
