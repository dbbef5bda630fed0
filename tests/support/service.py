"""The real service on loopback: in a thread of the test, or as the command starts it."""

import re
import subprocess
import threading
from contextlib import contextmanager
from urllib.parse import urlencode

import urllib3
import uvicorn

from evidence_tool.service.app import create_app
from evidence_tool.service.tokens import ROLES, create_token
from tests.support.processes import wait_until
from tests.support.tools import BIN, free_port


class Api:
    """Each role has a token, whose name is the role's."""

    def __init__(self, url, tokens):
        self.url, self.tokens, self._pool = (
            url,
            tokens,
            urllib3.PoolManager(maxsize=8, retries=False, timeout=120),
        )

    def send(self, method, path, role="operate", headers=(), **options):
        token = {"Authorization": f"Bearer {self.tokens.get(role, role)}"} if role else {}
        return self._pool.request(method, self.url + path, headers=token | dict(headers), **options)

    def get(self, path, role="read", status=200, **query):
        return _json(self.send("GET", f"{path}?{urlencode(query, doseq=True)}", role), status)

    def post(self, path, role="operate", status=200, key=None, **body):
        return _json(
            self.send("POST", path, role, {"Idempotency-Key": key} if key else {}, json=body), status
        )


def _json(answer, status):
    assert (answer.status, answer.headers["Content-Type"]) == (status, "application/json"), answer.data
    return answer.json()


def tokens_in(workspace):
    return {role: create_token(workspace, role, role) for role in ROLES}


@contextmanager
def serving(workspace):
    tokens = tokens_in(workspace)
    server = uvicorn.Server(
        uvicorn.Config(create_app(workspace), port=0, log_config=None, access_log=False, ws="none")
    )
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        wait_until(lambda: server.started or not thread.is_alive())
        yield Api(f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}", tokens)
    finally:
        server.should_exit = server.force_exit = True
        thread.join()


@contextmanager
def serve_command(log, *options, workers=1):
    """Gives the address and the process, once every worker has started."""
    port = free_port()
    command = [BIN / "evidence_tool", "serve", "--port", str(port), "--workers", str(workers), *options]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:

        def is_up():
            text = log.read_text()
            assert process.poll() is None, text
            return "running on" in text and len(re.findall("startup complete", text)) == workers

        try:
            wait_until(is_up)
            yield f"http://127.0.0.1:{port}", process
        finally:
            process.terminate()
