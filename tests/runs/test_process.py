"""dbt behaves alike as a process of its own and as a fork. A tiny package stands in for it."""

import json
import os
import signal
import subprocess
import sys

import pytest

from evidence_tool import EvidenceError
from evidence_tool.runs.process import Dbt

MAIN = """
import json, os, signal, sys, time
with open(os.environ["IMPORTS"], "a") as imports:
    imports.write("x")
commands = []

def cli():
    commands.append(sys.argv[1:])
    if sys.argv[1] == "signal":  # to the process with that id, and then wait to be stopped
        os.kill(int(sys.argv[2]) or os.getppid(), int(sys.argv[3]))
        time.sleep(30)
    print(json.dumps({"commands": commands, "word": os.environ.get("WORD"), "path": sys.path[0]}))
    return 3
"""
PLAIN = "import sys\nfrom dbt.cli.main import cli\nsys.exit(cli())\n"


@pytest.fixture
def install(tmp_path):
    def install(script=PLAIN, main=MAIN):
        (tmp_path / "lib/dbt/cli").mkdir(parents=True)
        for package in ("dbt", "dbt/cli"):
            (tmp_path / "lib" / package / "__init__.py").touch()
        (tmp_path / "lib/dbt/cli/main.py").write_text(main)
        (program := tmp_path / "dbt").write_text(f"#!{sys.executable}\n{script}")
        program.chmod(0o755)
        return Dbt(str(program), {"PYTHONPATH": str(tmp_path / "lib"), "IMPORTS": str(tmp_path / "imports")})

    return install


@pytest.mark.parametrize(("script", "imports"), [(PLAIN, 1), ("import os\nos.umask(2)\n" + PLAIN, 2)])
def test_commands_share_the_import_of_a_plain_script_and_nothing_else(install, tmp_path, script, imports):
    long = ["ls", "é\udcff" * 20_000]
    with install(script) as dbt, (tmp_path / "output").open("w") as file:
        status, output = dbt.run(long, subprocess.PIPE, {"WORD": "first"})
        assert dbt.run(["build"], file) == (3, b"")
    assert (status, json.loads(output)) == (3, {"commands": [long], "word": "first", "path": str(tmp_path)})
    second = json.loads((tmp_path / "output").read_text())
    assert (second["commands"], second["word"]) == ([["build"]], None)
    assert (tmp_path / "imports").read_text() == "x" * imports


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_the_tool_stops_the_fork(install, number):
    with install() as dbt:
        assert dbt.run(["signal", str(os.getpid()), str(int(number))]) == (-number, b"")
    assert dbt.interrupted


def test_a_fork_does_not_outlive_its_server(install):
    with install() as dbt:
        assert dbt.run(["signal", "0", str(int(signal.SIGKILL))]) == (-signal.SIGKILL, b"")
        with pytest.raises(EvidenceError, match="cannot be started"):
            dbt.run(["build"])


def test_a_broken_installation_shows_its_own_error_once(install, capfd):
    with install(main="import no_such_adapter") as dbt:
        assert dbt.run(["ls"]) == (1, b"")
    assert capfd.readouterr().err.count("No module named 'no_such_adapter'") == 1
