"""Starting, awaiting and stopping real servers."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import urllib3


@contextmanager
def running(command, log, **options):
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdout=output, stderr=subprocess.STDOUT, start_new_session=True, **options
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # its workers too; its files are thrown away
        process.wait()


def eventually(what, look, seconds=300):
    """The first true value of `look`."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(urllib3.exceptions.HTTPError):
            if found := look():
                return found
        time.sleep(0.5)
    raise AssertionError(f"Gave up waiting for {what}. The servers' logs are in pytest's temporary folder.")


def call(method, url, **options):
    answer = urllib3.request(method, url, timeout=60, retries=False, **options)
    if answer.status >= 300:
        raise urllib3.exceptions.HTTPError(f"{answer.status} from {url}: {answer.data[:500]}")
    return answer.json()
