import pytest

from tests.publish.conftest import _environment, server  # noqa: F401 (they are fixtures)

pytest.register_assert_rewrite("tests.simulation.assertions", "tests.simulation.commands")
