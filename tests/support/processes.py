"""Work in a forked child, which a test may kill, suspend or take privileges from."""

import multiprocessing

FORK = multiprocessing.get_context("fork")


def in_child(work):
    child = FORK.Process(target=work)
    child.start()
    child.join()
    return child.exitcode
