"""Where the programs under test are, and what servers need."""

import socket
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def env_bin(name):
    """The programs of an environment that `make .envs/NAME` builds from requirements/NAME.txt."""
    folder = ROOT / ".envs" / name / "bin"
    assert folder.is_dir(), f"run `make .envs/{name}` first"
    return folder


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
