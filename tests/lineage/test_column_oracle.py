"""Change one column in DuckDB, run the query again, and see that lineage lists all that changed."""

import random

import duckdb
import pytest

from evidence_tool.lineage.assets.listing import column_lineage
from tests.lineage.projects import Compiled

TABLES = {"a": "id k x y spare", "b": "id k z w idle", "n": "id s l j unread"}
NESTED = (
    """select id, {'p': x, 'q': y} as s, [x, y, k][:1 + k] as l, json_object('v', x) as j, spare as unread"""
)
CHANGES = {
    "s": ["null", "{'p': s.q, 'q': s.p}"],
    "l": ["null", "list_append(l, 7)"],
    "j": ["null", "json_object('v', id)"],
}

# Each query, and a column that must not reach its first output when there is a catalog.
QUERIES = [
    ("select x + y as t, k from raw.a", "a.k"),
    ("select * from raw.a where k > 0", "a.x"),
    ("select * exclude (id, k) from raw.a", "a.id"),
    ("select * replace (x + y as id) from raw.a", "a.id"),
    ("select * rename (id as x2, x as id) from raw.a", "a.x"),
    ("select a.* exclude (k), b.z from raw.a join raw.b on a.k = b.k", "b.z"),
    ("select * from raw.a left join raw.b using (k)", "b.w"),
    ("select k, x, z from raw.a full join raw.b using (k)", "a.x"),
    ("select * from raw.a natural join raw.b", "a.x"),
    ("select * from raw.a, raw.b where a.x < b.z", "b.w"),
    ("select * from raw.a semi join raw.b on a.x = b.z", "b.id"),
    ("select x from raw.a anti join raw.b on a.y = b.z + 3", "b.id"),
    ("select x, z from raw.a asof join raw.b on a.k = b.k and a.id >= b.id", "b.z"),
    ("select p.x, q.y from (raw.a p join raw.a q on p.k = q.id) join raw.b on b.id = p.id", "a.y"),
    ("select id + 1 as p, p * x as q, q + y as r from raw.a where q > 4", "a.y"),
    ("select y as x, x + 1 as t from raw.a order by x, id limit 4", "a.spare"),
    ("with c as (select * from raw.a), d (m, n) as (select x, y from c) select n, m from d", "a.x"),
    ("with a as (select z as x from raw.b) select x from a", "b.w"),
    (
        "with c as (select x from raw.a) select * from (with c as (select z from raw.b) select * from c), c",
        "a.x",
    ),
    ("select m, x from raw.a as t (m, n)", "a.k"),
    ("select x, y from raw.a union all select z, w from raw.b", "b.w"),
    ("select * from raw.a union all select * from raw.b", "b.z"),
    ("select k, x from raw.a union select k, z from raw.b", "b.w"),
    ("select x, k from raw.a union all by name select k, z from raw.b", "b.k"),
    ("select * from raw.a union all by name select * from raw.b", "b.z"),
    ("select k, x from raw.a except select k, z from raw.b", "a.y"),
    ("select k, x from raw.a intersect all select k, z from raw.b", "a.y"),
    ("(select x, y from raw.a) union all (select z, w from raw.b) order by 2, 1 limit 5", "a.k"),
    ("select count(*) as c from raw.a where x > 2", "a.y"),
    ("select sum(x) as t, sum(y) filter (where k = 1) as u from raw.a", "a.k"),
    ("select sum(x) as t from raw.a group by k having max(y) > 5", "a.id"),
    ("select sum(x) as t, k % 2 as parity from raw.a group by 2", "a.y"),
    ("select sum(x) as t, k % 2 as parity from raw.a group by parity", "a.y"),
    ("select sum(x) as t, k, max(y) as u from raw.a group by all", "a.y"),
    ("select sum(x) as t, k, y from raw.a group by rollup (k, y)", "a.id"),
    ("select sum(x) as t from raw.a group by grouping sets ((k), (y, k), ())", "a.id"),
    ("select distinct k, x from raw.a", "a.y"),
    ("select distinct on (k) x from raw.a order by k, y, id", "a.spare"),
    ("select x, y from raw.a order by all limit 3", "a.k"),
    ("select * from raw.a order by 3, 1 limit 3", "a.spare"),
    ("select string_agg(x, ',' order by y, id) as t, arg_max(k, id) as u from raw.a", "a.k"),
    ("select list(x) as t from (select * from raw.a order by y, id)", "a.k"),
    ("select percentile_disc(0.5) within group (order by x) as t from raw.a", "a.y"),
    ("select x, sum(y) over (partition by k order by id) as t from raw.a", "a.k"),
    ("select x, sum(y) over v as t from raw.a window u as (partition by k), v as (u order by id)", "a.k"),
    ("select x from raw.a qualify row_number() over (partition by k order by y, id) = 1", "a.spare"),
    ("select x, rank() over (order by y) as r from raw.a qualify r < 4", "a.k"),
    ("select x, (select max(z) from raw.b where b.k = a.k) as t from raw.a", "b.z"),
    ("select x, (select max(z + y) from raw.b) as t from raw.a", "a.y"),
    ("select x from raw.a where exists (select * from raw.b where z = y)", "b.w"),
    ("select x from raw.a where y in (select z from raw.b where w > 2)", "b.k"),
    ("select x, t from raw.a, lateral (select sum(z) as t from raw.b where w > y)", "b.z"),
    ("select x, m from raw.a join (values (1, 5), (2, 6)) v (n, m) on n = k", "a.y"),
    ("select x, i from raw.a, range(k) r (i)", "a.y"),
    ("select case when k = 1 then x else y end as t from raw.a", "a.id"),
    ("select id, hash(t) as h from raw.a t", "a.x"),
    ("select id, md5(to_json(t)) as h from (select id, x, y from raw.a) t", "a.x"),
    ("select columns('x|y') from raw.a", None),
    ("select max(columns(* exclude (id))) from raw.a", None),
    ("select id, greatest(*columns(['x', 'y'])) as t from raw.a", "a.x"),
    ("select #3 as t from raw.a", None),
    ("select x.abs() as t, (y + spare).abs().sign() as u from raw.a", "a.k"),
    ("from raw.a select x where y > 2", "a.k"),
    ("from raw.a", "a.x"),
    ("select x + 1, y from raw.a", None),
    ("select id_1, id from (select * from raw.a join raw.b on a.k = b.id % 3)", "a.id"),
    ("select id, s.p, t.s.q as q, s['p'] as r from raw.n t", "n.s"),
    ("select id, s.* from raw.n", "n.s"),
    ("select id, unnest(s) from raw.n", "n.unread"),
    ("select id, unnest(l) as item from raw.n", "n.s"),
    ("select id, item from raw.n, unnest(l) u (item)", "n.s"),
    ("select id, list_transform(l, lambda v: v + id) as t, [v * 2 for v in l] as u from raw.n", "n.l"),
    ("select id, coalesce(j -> 'v', '0') as t, j ->> 'v' as u from raw.n", "n.j"),
    ("select id, struct_pack(m := x, n := y) as t, {'k': spare} as u from raw.a", "a.x"),
    ("select * from (select y, k, x from raw.a) pivot (sum(x) for k in (0, 1, 2))", "a.id"),
    ("select * from raw.a pivot (sum(x) as t, count(*) as c for k in (0, 1) group by y)", "a.id"),
    ("pivot raw.a on k in (0, 1) using sum(x) group by y", "a.id"),
    ("select * from (pivot (select y, k, x from raw.a) on k using sum(x))", "a.id"),
    ("select id, name, v from raw.a unpivot (v for name in (x, y))", "a.k"),
    ("unpivot raw.a on x, y into name which value amount", "a.k"),
    ("unpivot raw.a on columns(* exclude (id))", None),
    (
        """with recursive r (p, q, s, n) as (select x, y, k, 0 from raw.a union all
           select q, s, p, n + 1 from r where n < 3) select p from r""",
        "a.id",
    ),
]


@pytest.fixture(scope="module")
def db():
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("create schema raw")
        rng = random.Random(7)
        for table in "ab":
            names = TABLES[table].split()
            rows = [(n, rng.randrange(3), *(rng.randrange(8) for _ in range(3))) for n in range(12)]
            connection.execute(f"create table raw.{table} ({' int, '.join(names)} int)")
            connection.executemany(f"insert into raw.{table} values (?, ?, ?, ?, ?)", rows)
        connection.execute(f"create table raw.n as {NESTED} from raw.a")
        yield connection


def outputs(db, sql):
    """Each column's values, in no order."""
    result = db.execute(f"select * from ({sql})")
    names, rows = [column[0].lower() for column in result.description], result.fetchall()
    return {name: sorted(repr(row[i]) for row in rows) for i, name in enumerate(names)}


def changes(db, sql):
    """For each input column, the outputs that were seen to change with it."""
    before, found = outputs(db, sql), {}
    for table in (table for table in TABLES if f"raw.{table}" in sql):
        for column in TABLES[table].split():
            found[table, column] = set()
            for value in CHANGES.get(column, ["null", f"({column} * 5 + id) % 7"]):
                db.execute(f"begin; update raw.{table} set {column} = {value}")
                after = outputs(db, sql)
                db.execute("rollback")
                found[table, column] |= {name for name in before if before[name] != after.get(name)}
    return before, found


def reached(lineage, table, column, output):
    source, model = lineage[f"source.p.raw.{table}"], lineage["model.p.m"]
    found = model.reached_by(f"source.p.raw.{table}", source.listed([column]))
    return found is None or bool(found & (model.listed([output]) or set()))


def check(db, folder, sql):
    before, changed = changes(db, sql)
    assert any(changed.values())
    for catalog in (dict.fromkeys(TABLES), TABLES):
        lineage = column_lineage(Compiled(folder, **catalog).model("m", sql).write())
        assert lineage["model.p.m"].not_understood is None
        missed = [
            (*source, output)
            for source, names in changed.items()
            for output in names
            if not reached(lineage, *source, output)
        ]
        assert missed == [], sql
    return lineage, next(iter(before))


@pytest.mark.parametrize(("sql", "unrelated"), QUERIES)
def test_lineage_lists_all_that_changes(db, tmp_path, sql, unrelated):
    lineage, first = check(db, tmp_path, sql)
    assert not unrelated or not reached(lineage, *unrelated.split("."), first)


def random_query(rng, depth):
    """A query with the columns p, q and r."""
    if not depth:
        table = rng.choice("ab")
        p, q, r = rng.sample(TABLES[table].split(), 3)
        return f"select {p} as p, {q} as q, {r} as r from raw.{table}"
    t, u = random_query(rng, depth - 1), random_query(rng, rng.randrange(depth))
    p, q, r = rng.sample("pqr", 3)
    return rng.choice(
        [
            f"select * replace ({p} + {q} as {r}) from ({t})",
            f"with t as ({t}) select * from t where {p} <> 1",
            f"select {p}, sum({q}) as {r}, count(*) as {q} from ({t}) group by all",
            f"select {p}, {q}, sum({r}) over (partition by {q}) as {r} from ({t})",
            f"select t.{p}, u.{q}, u.{r} from ({t}) t left join ({u}) u on t.{q} = u.{p}",
            f"select * from ({t}) union all {rng.choice(['', 'by name'])} select {p}, {q}, {r} from ({u})",
            f"select {p}, {q}, (select max(u.{p}) from ({u}) u where u.{q} < t.{r}) as {r} from ({t}) t",
            f"select distinct {p}, {q}, 1 as {r} from ({t})",
        ]
    )


@pytest.mark.parametrize("seed", range(12))
def test_on_random_queries(db, tmp_path, seed):
    check(db, tmp_path, random_query(random.Random(seed), 3))
