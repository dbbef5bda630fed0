"""A real S3 server on loopback. Its keys and its address are always given, so nothing looks for others."""

import os
import subprocess
import time
from contextlib import contextmanager

import urllib3

from tests.support.tools import env_bin, free_port

BUCKET = "audit"


@contextmanager
def running_minio(folder):
    """Gives the variables that lead to it."""
    address = f"127.0.0.1:{free_port()}"
    (folder / "data" / BUCKET).mkdir(parents=True)
    settings = {
        "HOME": str(folder),
        "PATH": os.defpath,
        "MINIO_ROOT_USER": "tester",
        "MINIO_ROOT_PASSWORD": "only-for-tests",
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    command = [env_bin("minio") / "minio", "server", "--quiet", "--address", address, folder / "data"]
    with subprocess.Popen(command, env=settings) as server:
        try:
            while not _is_ready(address):
                assert server.poll() is None, "MinIO did not start"
                time.sleep(0.1)
            yield {
                "AWS_ACCESS_KEY_ID": settings["MINIO_ROOT_USER"],
                "AWS_SECRET_ACCESS_KEY": settings["MINIO_ROOT_PASSWORD"],
                "AWS_ENDPOINT_URL": f"http://{address}",
                "AWS_REGION": "us-east-1",
            }
        finally:
            server.kill()


def _is_ready(address):
    try:
        return urllib3.request("GET", f"http://{address}/minio/health/cluster", retries=False).status == 200
    except urllib3.exceptions.HTTPError:
        return False
