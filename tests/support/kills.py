"""Real SIGKILLs, at a chosen step of some work."""

import multiprocessing
import os
import signal
import sys
from itertools import count

from sqlalchemy import Engine, event

_CHANGES = ("open", "os.rename", "os.mkdir", "shutil.rmtree")


def killed_at_step(last, work, folder, statements=lambda sql: True):
    """Whether `work`, in a child process, was killed before that step, and did not finish first.

    A step is a commit, a SQL statement that `statements` picks, the removal of a file, or a use of `folder`.
    """
    steps = count(1)

    def step(*_):
        if next(steps) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    def on_audit(name, given):
        if name in ("os.remove", "os.rmdir") or (name in _CHANGES and str(folder) in str(given[0])):
            step()

    def doomed():
        sys.addaudithook(on_audit)
        event.listen(
            Engine, "before_cursor_execute", lambda _, cursor, sql, *rest: statements(sql) and step()
        )
        event.listen(Engine, "commit", step)
        work()

    child = multiprocessing.get_context("fork").Process(target=doomed)
    child.start()
    child.join()
    assert child.exitcode in (0, -signal.SIGKILL)
    return child.exitcode != 0
