import os

import pytest

from tests.publish.shop import SECRET, Shop, webhook
from tests.publish.stand_ins import Server


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("OPENLINEAGE"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOOK_SECRET", SECRET)


def _serve():
    server = Server()
    yield server
    server.stop()


server = pytest.fixture(_serve, name="server")
other_server = pytest.fixture(_serve, name="other_server")


@pytest.fixture
def shop(local_workspace, artifacts):
    return Shop(local_workspace, artifacts)


@pytest.fixture
def hooked(workspace, artifacts, server):
    """A shop on either database, whose target is a webhook on `server`."""
    shop = Shop(workspace, artifacts)
    shop.target(**webhook(server))
    return shop
