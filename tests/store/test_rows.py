import pytest
from sqlalchemy import select

from evidence_tool.store import tables
from evidence_tool.store.rows import among, fetch, put_rows

CURSORS = tables.cursors.c
ODD_NAMES = [
    "it's",
    'a "b"',
    "back\\slash",
    "{a,b}",
    "NULL",
    "100%",
    "?",
    ":name",
    "7",
    "007",
    "",
    "語🙂",
]


@pytest.mark.parametrize("count", [0, 1, 50, 51, 1234])
def test_every_row_is_written_and_the_last_of_a_key_stands(workspace, count):
    with workspace.ledger.write() as db:
        rows = ((f"target {number // 2}", "events", number) for number in range(count))
        put_rows(db, tables.cursors, rows, replace=True)
        stored = dict(fetch(db, select(CURSORS.target, CURSORS.position)))
    assert stored == {f"target {number // 2}": number for number in range(count)}


def test_among_finds_just_the_values_given(workspace):
    with workspace.ledger.write() as db:
        put_rows(db, tables.cursors, [(name, "events", number) for number, name in enumerate(ODD_NAMES)])

        def found(condition, **values):
            return sorted(name for (name,) in fetch(db, select(CURSORS.target).where(condition), **values))

        for name in ODD_NAMES:
            assert found(among(CURSORS.target, [name])) == [name]
            assert found(among(CURSORS.target), among={name}) == [name]
        assert found(among(CURSORS.target, [])) == found(among(CURSORS.position, [])) == []
        # More values than either database binds one by one.
        assert found(among(CURSORS.position, range(1, 100_000))) == sorted(ODD_NAMES[1:])
