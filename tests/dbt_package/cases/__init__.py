"""The one table of cases that every engine and dbt version must get right."""

from tests.dbt_package.cases import checks, ranges, scopes

CASES = [*checks.CASES, *scopes.CASES, *ranges.CASES]
