import pytest

import evidence_tool as tool
from tests.datasets.jobs import Jobs


@pytest.fixture
def jobs(local_workspace, artifacts):
    """Whatever a test does, the caches must be what the facts give."""
    yield Jobs(local_workspace, artifacts)
    if artifacts.invocations and local_workspace.ledger.file.exists():
        assert tool.verify(local_workspace).problems == []


@pytest.fixture
def days(jobs):
    """A source, and two models that are built a day at a time."""
    jobs.project.source("raw", ["row_count"]).daily("orders", ["raw"], ["row_count"]).daily(
        "total", ["orders"]
    )
    return jobs
