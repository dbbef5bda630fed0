"""A real PostgreSQL on loopback, for as long as the tests run."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.processes import wait_until
from tests.support.tools import free_port

_OWNER = "postgres" if os.geteuid() == 0 else None  # the servers refuse to run as root


def _programs():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = debian[-1] if debian else shutil.which("initdb")
    assert initdb, "install PostgreSQL, or put its initdb on PATH"
    return Path(initdb).parent


@contextmanager
def _owned_folder():
    with tempfile.TemporaryDirectory() as folder:
        if _OWNER:
            shutil.chown(folder, _OWNER)
        yield folder


@contextmanager
def running_postgres(programs=None, standby_of=None):
    programs, port = programs or _programs(), free_port()
    with _owned_folder() as folder:

        def run(program, *args):
            command = [programs / program, "-D", f"{folder}/data", *args]
            done = subprocess.run(
                command, user=_OWNER, cwd=folder, check=False, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr

        if standby_of:  # which never follows its primary, and so lags for ever
            run("pg_basebackup", "-h", "127.0.0.1", "-p", str(standby_of), "-U", "evidence", "-Nc", "fast")
            Path(folder, "data/standby.signal").touch()
        else:
            run("initdb", "-U", "evidence", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        run("pg_ctl", "-l", f"{folder}/log", "-w", "-o", options, "start")
        try:
            yield port
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@contextmanager
def running_pgbouncer(server_port):
    """In transaction mode. Its clients take turns on the same few connections."""
    port = free_port()
    with _owned_folder() as folder:
        Path(folder, "users").write_text('"evidence" ""\n')
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server_port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\npool_mode = transaction\nserver_round_robin = 1\n"
        )
        program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
        with subprocess.Popen([program, "-q", "pgbouncer.ini"], cwd=folder, user=_OWNER) as process:
            try:
                wait_until(lambda: _listens(port))
                yield port
            finally:
                process.terminate()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def administer(url, *statements):
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


def set_reachable(url, reachable):
    """Begin or end an outage of one database. Its open connections are cut."""
    server, _, name = url.rpartition("/")
    cut = f"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '{name}'"
    allow = f"ALTER DATABASE {name} ALLOW_CONNECTIONS {reachable}"
    administer(f"{server}/postgres", allow, *[cut] * (not reachable))


def reader_url(url):
    """For a new user, who may select from the tables that exist."""
    user = f"reader_{uuid.uuid4().hex}"
    administer(url, f"CREATE ROLE {user} LOGIN", f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {user}")
    return url.replace("evidence@", f"{user}@")


@pytest.fixture(scope="session")
def postgres_port():
    """The port of a server whose user `evidence` needs no password."""
    with running_postgres(_programs()) as port:
        yield port


@pytest.fixture
def postgres_url(postgres_port):
    """The URL of a new, empty database."""
    server, name = f"postgresql://evidence@127.0.0.1:{postgres_port}", f"t_{uuid.uuid4().hex}"
    administer(f"{server}/postgres", f"CREATE DATABASE {name}")
    return f"{server}/{name}"
