"""A real Trino on loopback, for as long as the tests run."""

import json
import os
import subprocess
import time
from contextlib import suppress
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.support.tools import BIN, env_bin, free_port

# The server is short-lived: the optimizing compiler would cost more than it saves.
JVM = ("-Xmx2G", "-Djdk.attach.allowAttachSelf=true", "-XX:TieredStopAtLevel=1")
# Each connector's catalog has its name. Only these are loaded, since loading all takes half a minute.
CONNECTORS = ("memory", "iceberg")


def _configure(folder, home, port):
    (folder / "plugin").mkdir()
    (folder / "etc" / "catalog").mkdir(parents=True)
    files = {
        "jvm.config": JVM,
        "config.properties": (
            "coordinator=true",
            "node-scheduler.include-coordinator=true",
            f"http-server.http.port={port}",
            f"discovery.uri=http://127.0.0.1:{port}",
            "web-ui.enabled=false",
            "task.concurrency=1",
        ),
        "node.properties": (
            "node.environment=test",
            f"plugin.dir={folder / 'plugin'}",
            *(f"node.{name}=127.0.0.1" for name in ("bind-ip", "internal-address", "external-address")),
        ),
    }
    for name in CONNECTORS:
        (folder / "plugin" / name).symlink_to(home / "opt" / "trino-server" / "plugin" / name)
        files[f"catalog/{name}.properties"] = (f"connector.name={name}",)
    files["catalog/iceberg.properties"] += (
        "iceberg.catalog.type=TESTING_FILE_METASTORE",
        f"hive.metastore.catalog.dir={(folder / 'iceberg').as_uri()}",
    )
    for name, lines in files.items():
        (folder / "etc" / name).write_text("\n".join(lines) + "\n")


def _has_started(port):
    with suppress(OSError), build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/v1/info") as reply:
        return json.load(reply)["starting"] is False
    return False


@pytest.fixture(scope="session")
def trino_port(tmp_path_factory):
    """The port of a server that takes any user, with no password."""
    folder, port, programs = tmp_path_factory.mktemp("trino"), free_port(), env_bin("trino")
    home = programs.resolve().parent
    _configure(folder, home, port)
    launcher = home / "opt" / "trino-server" / "bin" / "launcher"
    path = os.pathsep.join([str(programs), str(BIN), os.environ["PATH"]])
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(
            [launcher, "run", "--etc-dir", folder / "etc", "--data-dir", folder / "data"],
            env=os.environ | {"PATH": path, "JAVA_HOME": str(home / "lib" / "jvm")},
            stdout=log,
            stderr=subprocess.STDOUT,
        )
    try:
        deadline = time.monotonic() + 600
        while not _has_started(port):
            assert server.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
            time.sleep(0.5)
        yield port
    finally:
        server.kill()
        server.wait()
