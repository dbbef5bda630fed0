"""Real dbt, run on scratch projects."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import yaml

from evidence_tool.runs.forked import ForkServer
from tests.support.tools import BIN, ROOT

PACKAGE = ("dbt_project.yml", "macros")
EXAMPLE = (*PACKAGE, "profiles.yml", "models", "seeds", "tests/singular")
# dbt's own entry point, less the garbage collector, which takes a sixth of a short run.
DBT = "import gc; gc.disable(); from dbt.cli.main import cli; cli()"


@dataclass
class Result:
    status: str
    message: str
    sql: str
    relation: str | None

    @property
    def marker(self):
        found = re.search(r"/\* run_evidence:v\d (.*?) \*/", self.sql)
        return json.loads(found[1]) if found else None

    @property
    def levels(self):
        return {partition["key"]: partition["level"] for partition in self.marker["partitions"]}


@dataclass
class Run:
    code: int
    output: str
    results: dict[str, Result]  # by node name

    def named(self, status):
        return {name for name, result in self.results.items() if result.status == status}


@dataclass
class Project:
    folder: Path
    programs: Path = BIN
    env: dict[str, str] = field(default_factory=dict)
    prelude: str = ""  # Python that runs in dbt's process first

    def program(self):
        """A `dbt` that has this project's environment, for `evidence_tool build --dbt`."""
        setup = f"import os; os.environ.update({self.env!r}); os.chdir({str(self.folder)!r})"
        self.write("bin/dbt", "\n".join([f"#!{self.programs / 'python'}", setup, self.prelude, DBT]))
        (self.folder / "bin/dbt").chmod(0o755)
        return self.folder / "bin/dbt"

    def write(self, path, content):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else yaml.safe_dump(content), encoding="utf-8")

    def dbt(self, *args):
        results_file = self.folder / "target" / "run_results.json"
        if args[0] != "retry":
            results_file.unlink(missing_ok=True)
        env = {
            "PATH": f"{self.programs}{os.pathsep}{os.environ['PATH']}",
            "DBT_PROFILES_DIR": str(self.folder),
            "PYTHONDONTWRITEBYTECODE": "",  # without cached bytecode, each start takes seconds longer
        }
        code, output = self._run(["--no-use-colors", *map(str, args)], os.environ | env | self.env)
        assert code in (0, 1), output
        results = json.loads(results_file.read_bytes())["results"] if results_file.exists() else []
        by_name = {
            result["unique_id"].split(".")[2]: Result(
                result["status"],
                result["message"] or "",
                result.get("compiled_code") or "",
                result.get("relation_name"),
            )
            for result in results
        }
        return Run(code, output, by_name)

    def _run(self, args, env):
        if sys.platform == "linux" and self.programs == BIN and not self.prelude:
            fork = _fork_server().start(args, env, subprocess.PIPE)
            output, _ = fork.communicate()
            return fork.returncode, output.decode()
        command = [self.programs / "python", "-c", f"{self.prelude}\n{DBT}", *args]
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        return done.returncode, done.stdout


@cache
def _fork_server():
    """Importing dbt is half of a short run, so each worker does it once. It ends when the worker does."""
    script, env = ROOT / "tests/support/scripts/run_dbt.py", os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    server = ForkServer(str(BIN / "python"), str(script), env)
    assert server.is_ready()
    return server


def copy_from_root(paths, folder):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        copy = shutil.copytree if (ROOT / path).is_dir() else shutil.copy
        copy(ROOT / path, folder / path)


def example_project(folder, programs=BIN, env=None):
    """A copy of the example shop, with a database of its own."""
    copy_from_root(EXAMPLE, folder)
    return Project(folder, programs, {"SHOP_DUCKDB_PATH": str(folder / "shop.duckdb")} | (env or {}))


def user_project(folder, output=None, programs=BIN, env=None, **settings):
    """An empty project that has the package installed. `settings` go into its dbt_project.yml."""
    project = Project(folder, programs, env or {})
    output = output or {"type": "duckdb", "path": str(folder / "user.duckdb")}
    project.write("profiles.yml", {"user": {"target": "test", "outputs": {"test": output}}})
    project.write("dbt_project.yml", {"name": "user", "profile": "user", **settings})
    project.write("packages.yml", {"packages": [{"local": str(ROOT)}]})
    # What `dbt deps` would install, without the seconds that it takes to start.
    copy_from_root(PACKAGE, folder / "dbt_packages" / "run_evidence")
    return project
