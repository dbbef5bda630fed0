"""The table of cases, and the longest ranges, on a Trino server."""

import pytest

from tests.dbt_package.cases import CASES
from tests.dbt_package.harness import case_project
from tests.dbt_package.limits import LONGEST, verify_longest

pytestmark = pytest.mark.integration


@pytest.fixture(scope="module")
def project(tmp_path_factory, trino_engine):
    return case_project(tmp_path_factory.mktemp("trino"), [*CASES, *LONGEST], trino_engine)


@pytest.fixture(scope="module")
def built(project):
    return project.dbt("build")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(built, case):
    case.verify(built.results[case.name], untyped_ephemerals=False)


@pytest.mark.parametrize("case", LONGEST, ids=lambda case: case.name)
def test_a_range_at_the_limit(project, built, case):
    verify_longest(project, built, case)
