"""Each warehouse that dbt can reach here, as a fixture: `trino_engine.project(folder).dbt("build")`."""

import subprocess
import uuid
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.support.dbt import user_project
from tests.support.postgres import running_postgres
from tests.support.tools import BIN, env_bin

# Far from UTC and off the hour, so that SQL which leans on the session's zone gets it wrong.
SESSION_ZONE = "Asia/Kathmandu"
SPARK_MASTER = "local-cluster[2,1,1024]"
# Keeps its databases in the project's folder, so that they last from one dbt command to the next.
FAKESNOW = "import fakesnow; patch = fakesnow.patch(db_path='.'); patch.__enter__()"


@dataclass
class Engine:
    output: dict  # of a dbt profile, less the schema
    programs: Path = BIN
    env: dict[str, str] = field(default_factory=dict)
    prelude: str = ""

    @property
    def adapter(self):
        return self.output["type"]

    def project(self, folder, **settings):
        """An empty project that has the package installed, and a schema of its own."""
        output = {"schema": f"s_{uuid.uuid4().hex[:8]}"} | self.output
        project = user_project(folder, output, self.programs, self.env, **settings)
        project.prelude = self.prelude
        return project


def duckdb_engine_in(folder, programs=BIN):
    output = {"type": "duckdb", "path": str(folder / "user.duckdb"), "schema": "main"}
    return Engine(output | {"settings": {"TimeZone": SESSION_ZONE}}, programs)


def _postgres(port):
    output = {"type": "postgres", "host": "127.0.0.1", "port": port, "user": "evidence", "password": ""}
    return Engine(output | {"dbname": "postgres"}, env_bin("engines"), {"PGTZ": SESSION_ZONE})


@pytest.fixture(scope="module")
def duckdb_engine(tmp_path_factory):
    return duckdb_engine_in(tmp_path_factory.mktemp("duckdb"))


@pytest.fixture(scope="session")
def postgres_engine(postgres_port):
    return _postgres(postgres_port)


@pytest.fixture(scope="module")
def postgres9_engine():
    """PostgreSQL 9.6, which is as strict as Redshift about strings with no type."""
    with running_postgres(env_bin("postgres9")) as port:
        yield _postgres(port)


@pytest.fixture(scope="session")
def spark_engine():
    """A cluster of two executors, which each dbt command starts. Tables are kept in the project's folder."""
    script = "import pyspark; print(pyspark.__path__[0])"
    env = {
        "SPARK_HOME": subprocess.check_output(
            [env_bin("engines") / "python", "-c", script], text=True
        ).strip(),
        "SPARK_MASTER": SPARK_MASTER,
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        # These JVMs are short-lived: the optimizing compiler would cost more than it saves.
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    parameters = {
        "spark.master": SPARK_MASTER,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": SESSION_ZONE,
        "spark.sql.legacy.createHiveTableByDefault": "false",
    }
    output = {"type": "spark", "method": "session", "host": "localhost", "server_side_parameters": parameters}
    return Engine(output, env_bin("engines"), env)


@pytest.fixture(scope="session")
def trino_engine(trino_port):
    output = {"type": "trino", "method": "none", "user": "evidence", "host": "127.0.0.1", "port": trino_port}
    return Engine(
        output | {"database": "memory", "timezone": SESSION_ZONE, "threads": 2}, env_bin("warehouses")
    )


@pytest.fixture(scope="session")
def snowflake_engine():
    """The real dbt-snowflake over fakesnow, which translates its SQL for DuckDB and opens no connection."""
    output = {"type": "snowflake", "account": "fake", "user": "fake", "password": "fake", "database": "FAKE"}
    return Engine(output | {"threads": 1}, env_bin("warehouses"), prelude=FAKESNOW)
