"""Measures whole processes side by side: median CPU time and peak memory. Needs Linux or macOS."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]
EVIDENCE_TOOL: Command = (sys.executable, "-m", "evidence_tool")


class Cost(NamedTuple):
    seconds: float  # of CPU, user and system
    mebibytes: float  # peak resident memory

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s {self.mebibytes:7.0f} MiB"


def run(command: Command) -> Cost:
    """One run, with its output thrown away. A run that fails measures nothing, so it ends the benchmark.

    A child's peak starts from its parent's, so keep this process small: make large inputs as a stream.
    """
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            sys.exit(f"{' '.join(map(str, command))} exited {process.returncode}:\n{errors.read().decode()}")
    per_mebibyte = 1 << 20 if sys.platform == "darwin" else 1 << 10
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / per_mebibyte)


def in_a_process(function: Callable[..., object], *arguments: object) -> None:
    """For work that would raise this process's peak memory, and with it that of all that it measures."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(function, *arguments).result()


def compare(commands: Mapping[str, Command | Callable[[], Command]], rounds: int = 3) -> dict[str, Cost]:
    """Prints and gives each command's median cost. They take turns, so that a busy spell slows them alike.

    A function is called before each run, and gives the command: use one to start from a fresh folder.
    """
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            costs[name].append(run(command() if callable(command) else command))
    medians = {name: Cost(*map(statistics.median, zip(*runs, strict=True))) for name, runs in costs.items()}
    for name, cost in medians.items():
        print(f"  {name:<44}{cost}")
    return medians


def within(what: str, ratio: float, limit: float, unit: str = "x") -> bool:
    """Prints a ratio beside its target, and says whether it meets it."""
    print(f"  {what:<44}{ratio:7.2f} {unit} (at most {limit:g}: {'met' if ratio <= limit else 'MISSED'})")
    return ratio <= limit
