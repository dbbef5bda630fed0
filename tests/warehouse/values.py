"""Values of every column type of each engine. Those in a tuple must have one fingerprint, and no others."""

ALL = "duckdb postgres spark trino"


def _floats(kind):
    values = [
        ("0.3", "0.30000000000000004"),
        ("1", "0.9999999999999999", "1.0000000000000002"),
        ("1000", "999.9999999999999"),
        ("0", "-0.0"),
        *("1.00000000001", "0.999999999999", "-1", "10", "1.5e300", "1.7e308", "1.5e-300"),
        *("NaN", "Infinity", "-Infinity"),
    ]
    return _cast(kind, values)


def _cast(kind, values):
    def cast(text):
        return f"cast('{text}' as {kind})"

    return [tuple(map(cast, value)) if isinstance(value, tuple) else cast(value) for value in values]


_SUM = ("cast('0.3' as double)", "cast('0.30000000000000004' as double)")
_TEXTS = ["", " ", "a", "A", "a ", "null", "NULL", "北京", "a,b", '"']
_INSTANTS = ["2026-04-17 06:00:00", "2026-04-17 06:00:00.000001", "1969-12-31 23:59:59"]
_ZONED = [("2026-04-17 06:00:00+00:00", "2026-04-17 08:00:00+02:00"), "2026-04-17 06:00:00.000001+00:00"]
_UUIDS = ["00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"]
_LISTS = ["", "null", "1", "1, null", "null, 1", "1, 2", "2, 1"]
_WIDE = ", ".join(f"'f{n}', 1" for n in range(30))

# Engines, a name for the column, and its values.
TYPES = [
    (ALL, "boolean", ["true", "false"]),
    *((ALL, kind, _cast(kind, ["0", "1", "-1"])) for kind in ("smallint", "integer", "bigint")),
    ("duckdb spark trino", "tinyint", _cast("tinyint", ["0", "-1"])),
    (ALL, "decimal", _cast("decimal(10, 2)", ["0", "0.01", "-0.01"])),
    (ALL, "wide_decimal", _cast("decimal(38, 2)", ["0", "0.01", "-0.01", "9" * 36, "9" * 35 + "8"])),
    (ALL, "real", _cast("real", ["0.1", "0.1000001", "NaN"])),
    ("duckdb spark trino", "double", _floats("double")),
    ("postgres", "double", _floats("double precision")),
    ("duckdb postgres trino", "text", _cast("varchar", _TEXTS)),
    ("spark", "text", _cast("string", _TEXTS)),
    (ALL, "char", _cast("char(3)", ["a", "b"])),
    (ALL, "date", _cast("date", ["2026-04-17", "1026-04-17"])),
    ("duckdb postgres", "timestamp", _cast("timestamp", [*_INSTANTS, "infinity"])),
    ("trino", "timestamp", _cast("timestamp(6)", _INSTANTS)),
    ("spark", "timestamp", _cast("timestamp_ntz", _INSTANTS)),
    ("duckdb postgres", "zoned", _cast("timestamptz", _ZONED)),
    ("trino", "zoned", _cast("timestamp(6) with time zone", _ZONED)),
    ("spark", "zoned", _cast("timestamp", _ZONED)),
    ("duckdb postgres trino", "time", _cast("time", ["06:00:00", "06:00:01"])),
    (
        "duckdb postgres trino",
        "zoned_time",
        _cast("time with time zone", ["06:00:00+01:00", "06:00:00+02:00"]),
    ),
    ("duckdb postgres", "interval", _cast("interval", ["1 month", "30 days", "0 days"])),
    ("spark trino", "days", ["interval '1' day", "interval '2' day"]),
    ("spark trino", "months", ["interval '1' month", "interval '2' month"]),
    ("duckdb postgres trino", "uuid", _cast("uuid", _UUIDS)),
    ("duckdb postgres", "bytes", _cast("bytea", ["", "a", "b"])),
    ("spark trino", "bytes", ["X''", "X'00'", "X'FF'", "X'FE'"]),
    ("duckdb postgres", "json", _cast("json", ["null", "{}", '{"a": 1}', '{"a": "1"}'])),
    ("trino", "json", ["json 'null'", "json '{}'", "json '1'", "json '\"1\"'"]),
    ("duckdb postgres trino", "list", [f"cast(array[{items}] as integer array)" for items in _LISTS]),
    ("spark", "list", [f"cast(array({items}) as array<int>)" for items in _LISTS]),
    (
        "duckdb trino",
        "lists",
        ["array[array[1], array[2]]", "array[array[1, 2]]", "array[array[1, 2], null]"],
    ),
    ("spark", "lists", ["array(array(1), array(2))", "array(array(1, 2))", "array(array(1, 2), null)"]),
    ("duckdb trino", "floats", [tuple(f"array[{value}]" for value in _SUM), "array[4e-1]"]),
    ("spark", "floats", [tuple(f"array({value})" for value in _SUM), "array(4e-1)"]),
    (
        "postgres",
        "floats",
        _cast("float8[]", [("{0.3}", "{0.30000000000000004}"), "{}", "{1,2}", "{{1},{2}}"]),
    ),
    (
        "duckdb trino",
        "map",
        [
            ("map(array['a', 'b'], array[1, 2])", "map(array['b', 'a'], array[2, 1])"),
            *("map(array['a', 'b'], array[2, 1])", "map(array['a'], array[null])", "map()"),
        ],
    ),
    (
        "spark",
        "map",
        [("map('a', 1, 'b', 2)", "map('b', 2, 'a', 1)"), "map('a', 2, 'b', 1)", "map('a', null)", "map()"],
    ),
    ("duckdb", "odd_field", [f'cast(row({n}) as row("a, (b""" integer))' for n in (1, 2)]),
    (
        "duckdb trino",
        "struct",
        [
            tuple(f'cast(row(1, array[{value}]) as row(a integer, "b c" double array))' for value in _SUM),
            'cast(row(null, null) as row(a integer, "b c" double array))',
            'cast(row(1, null) as row(a integer, "b c" double array))',
        ],
    ),
    (
        "spark",
        "struct",
        [
            tuple(f"named_struct('a b', 1, 'c', array({value}))" for value in _SUM),
            *("named_struct('a b', null, 'c', null)", "named_struct('a b', 1, 'c', null)"),
        ],
    ),
    ("spark", "wide_struct", [f"named_struct({_WIDE}, 'last', map('a', {n}))" for n in (1, 2)]),
    (
        "trino",
        "unnamed",
        [f"row({n}, timestamp '2026-04-17 06:00:00 UTC', interval '1' day)" for n in (1, 2)],
    ),
    ("spark", "variant", [f"parse_json('{text}')" for text in ("1", '"1"', "null", "[1]")]),
    ("spark", "collated", ["'a' collate UTF8_LCASE", "'A' collate UTF8_LCASE"]),
    ("spark", "calendar", ["make_interval(0, 1)", "make_interval(0, 0, 0, 30)"]),
    ("duckdb", "collated", ["'a' collate nocase", "'A' collate nocase"]),
    *(("duckdb", kind, _cast(kind, ["0", "1"])) for kind in ("utinyint", "usmallint", "uinteger", "ubigint")),
    ("duckdb", "hugeint", _cast("hugeint", ["0", "-1", "1"])),
    ("duckdb", "uhugeint", _cast("uhugeint", ["0", str(2**128 - 1)])),
    ("duckdb", "bignum", _cast("bignum", ["0", "9" * 50])),
    (
        "duckdb",
        "nanoseconds",
        _cast("timestamp_ns", ["2026-04-17 06:00:00", "2026-04-17 06:00:00.000000001"]),
    ),
    ("duckdb", "bits", _cast("bit", ["0", "00", "1"])),
    ("duckdb", "enum", _cast("enum('a', 'b, (c')", ["a", "b, (c"])),
    ("duckdb", "fixed", _cast("integer[2]", ["[1, 2]", "[2, 1]"])),
    ("duckdb", "union", [f"cast(union_value({tag} := 1) as union(a integer, b bigint))" for tag in "ab"]),
    ("duckdb", "variant", ["cast(1 as variant)", "cast('1' as variant)"]),
    ("duckdb", "geometry", _cast("geometry", ["POINT(1 2)", "POINT(2 1)"])),
    ("duckdb", "structs", ["[{'a': map {1: [2]}}]", "[{'a': map {2: [1]}}]", "[null]"]),
    ("postgres", "jsonb", _cast("jsonb", [('{"a": 1, "b": 2}', '{"b": 2, "a": 1}'), "null"])),
    ("postgres", "money", _cast("money", ["1", "2"])),
    ("postgres", "bits", _cast("varbit", ["0", "00"])),
    ("postgres", "xml", _cast("xml", ["<a/>", "<b/>"])),
    ("postgres", "inet", _cast("inet", ["10.0.0.1", "10.0.0.2"])),
    ("postgres", "macaddr", _cast("macaddr", ["08:00:2b:01:02:03", "08:00:2b:01:02:04"])),
    ("postgres", "point", _cast("point", ["(1,2)", "(2,1)"])),
    ("postgres", "polygon", _cast("polygon", ["((0,0),(1,1),(1,0))", "((0,0),(1,2),(1,0))"])),
    ("postgres", "range", _cast("int4range", ["[1,2)", "[1,3)", "empty"])),
    ("postgres", "tsvector", _cast("tsvector", ["a", "b"])),
    ("postgres", "composite", _cast("pg_catalog.pg_am", ["(1,a,,i)", "(1,b,,i)", "(,,,)"])),
    ("trino", "ipaddress", _cast("ipaddress", ["10.0.0.1", "10.0.0.2"])),
    ("trino", "sketch", ["empty_approx_set()", "(select approx_set(1))"]),
]


def values_of(engine):
    """Each value's SQL with its column, and the group of values that it must equal."""
    found = []
    for engines, name, values in TYPES:
        for number, value in enumerate(values if engine in engines.split() else ()):
            for sql in value if isinstance(value, tuple) else [value]:
                found.append((f"a_{name}", f"{name} {number}", sql))
    return found


def table_of_values(engine):
    """Row `n` has the nth value in its column, and NULL in all others. The last row has only NULLs."""
    values = values_of(engine)
    cases = {}
    for row, (column, _, sql) in enumerate(values):
        cases[column] = f"{cases.get(column, '')} when {row} then {sql}"
    columns = ",\n".join(f"case n{whens} end as {column}" for column, whens in cases.items())
    rows = ", ".join(f"({row})" for row in range(len(values) + 1))
    return f"{{% raw %}}select n, {columns} from (values {rows}) as t (n){{% endraw %}}"
