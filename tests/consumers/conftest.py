import pytest

from tests.support.ledger import record
from tests.support.verdicts import DAY


@pytest.fixture
def shop(workspace, artifacts):
    """Builds the orders for a partition, and a dimension."""
    artifacts.daily("orders").model("people", meta={"partitioned": False})
    return lambda partition=DAY, test="pass": record(
        workspace, artifacts.build({"orders:unique": test}, partition=partition)
    )
