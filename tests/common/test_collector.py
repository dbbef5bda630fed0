import gc
import weakref

import pytest

from evidence_tool.common.collector import before_exit, keep


class Large:
    pass


def kept_value():
    keep(value := Large())
    return weakref.ref(value)


def test_a_library_caller_gets_its_memory_back_at_once():
    assert kept_value()() is None


def test_what_a_command_keeps_is_left_to_the_collector():
    with before_exit():
        value = kept_value()
    assert value() is not None
    gc.collect()
    assert value() is None


def test_the_collector_is_as_it_was_after_a_command_that_fails():
    with pytest.raises(KeyError), before_exit():
        raise KeyError
    assert (gc.isenabled(), gc.get_freeze_count()) == (True, 0)
