"""Work in a forked child, which a test may kill, suspend or take privileges from."""

import ctypes
import multiprocessing
import os
import signal
import sys
import time
from contextlib import contextmanager
from itertools import count

from sqlalchemy import Engine, event

FORK = multiprocessing.get_context("fork")


def in_child(work):
    child = FORK.Process(target=work)
    child.start()
    child.join()
    return child.exitcode


def signal_at_step(last, store, number=signal.SIGKILL):
    """Signal this process before that step, counting SQL statements, commits and changes in the store."""
    steps = count(1)

    def step(*_):
        if next(steps) == last:
            os.kill(os.getpid(), number)

    sys.addaudithook(
        lambda name, given: (
            name in ("open", "os.rename", "os.mkdir") and str(store) in str(given[0]) and step()
        )
    )
    event.listen(Engine, "before_cursor_execute", step)
    event.listen(Engine, "commit", step)


def signal_before_commit(number=signal.SIGKILL):
    event.listen(Engine, "commit", lambda _: os.kill(os.getpid(), number))


@contextmanager
def suspended(work):
    """A child that is frozen just before its work commits."""
    child = FORK.Process(target=lambda: (signal_before_commit(signal.SIGSTOP), work()))
    child.start()
    try:
        assert os.WIFSTOPPED(os.waitpid(child.pid, os.WUNTRACED)[1])
        yield child
    finally:
        child.kill()
        child.join()


def as_reader(store, work):
    """Do the work in a child that may read the store, and not write to it."""

    def without_privileges():
        if os.geteuid() == 0:  # root obeys permissions only once it has given up its capabilities
            header, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
            assert ctypes.CDLL(None).capset(header, none) == 0
        assert not os.access(store, os.W_OK)
        work()

    modes = {path: path.stat().st_mode for path in (store, *store.iterdir())}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    try:
        return in_child(without_privileges)
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
