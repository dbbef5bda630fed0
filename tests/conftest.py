import os
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

pytest_plugins = [
    "tests.support.fixtures",
    "tests.support.postgres",
    "tests.support.trino",
    "tests.support.engines",
]

os.environ.update(
    DO_NOT_TRACK="1",
    DBT_SEND_ANONYMOUS_USAGE_STATS="false",
    DAGSTER_DISABLE_TELEMETRY="1",
    SCARF_ANALYTICS="false",
)
# The developer's or the CI host's own settings must not steer the tool under test.
for name in list(os.environ):
    if name.startswith(("EVIDENCE_", "GITHUB_", "GIT_SHA", "GIT_COMMIT", "CI_COMMIT")) or name in (
        "TRACEPARENT",
        "DBT_TARGET_PATH",
        "DBT_PROJECT_DIR",
    ):
        del os.environ[name]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws constants from the modules imported so far, which depends on the order of the tests.
providers._get_local_constants = lambda: providers._local_constants

# The slowest files of `make test-integration`. If one starts last, the other worker waits for it.
_SLOWEST = (
    "warehouse/test_promotion_engines.py",
    "dbt_package/test_engines.py",
    "runs/test_promote.py",
    "warehouse/test_profile_engines.py",
    "dbt_package/test_versions.py",
    "warehouse/test_promotion_postgres.py",
)


def pytest_collection_modifyitems(items):
    ranks = {Path(__file__).parent / name: rank for rank, name in enumerate(_SLOWEST)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))
