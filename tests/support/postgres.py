"""A real PostgreSQL on loopback, for as long as the tests run."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.tools import free_port


def _programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debian[-1] if debian else shutil.which("initdb")
    assert initdb, "install PostgreSQL, or put its initdb on PATH"
    return Path(initdb).parent


@contextmanager
def running_postgres(programs):
    port = free_port()
    owner = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, owner)

        def run(program, *args):
            command = [programs / program, "-D", f"{folder}/data", *args]
            subprocess.run(command, user=owner, cwd=folder, check=True, capture_output=True)

        run("initdb", "-U", "evidence", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        run("pg_ctl", "-l", f"{folder}/log", "-w", "-o", options, "start")
        yield port
        run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(scope="session")
def postgres_port():
    """The port of a server whose user `evidence` needs no password."""
    with running_postgres(_programs()) as port:
        yield port


@pytest.fixture
def postgres_url(postgres_port):
    """The URL of a new, empty database."""
    import psycopg

    server, name = f"postgresql://evidence@127.0.0.1:{postgres_port}", f"t_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"create database {name}")
    return f"{server}/{name}"
