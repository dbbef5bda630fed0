"""The data that the cases check, as SQL that runs on each engine."""

from datetime import datetime

# Text that would end a string, an identifier or a comment, or be substituted, if it were not escaped.
AWKWARD = "o'b\\\"r`ien */ /* -- ${env:HOME} %s; 北京\\"

INSTANTS = [
    # UTC days, hours, months and years
    "2026-04-16 23:59:59.999999",
    "2026-04-17 00:00:00",
    "2026-04-17 06:00:00",
    "2026-04-17 06:59:59.999999",
    "2026-04-17 07:00:00",
    "2026-04-17 23:59:59.999999",
    "2026-04-18 00:00:00",
    "2026-04-18 05:00:00",
    "2026-04-30 23:59:59.999999",
    "2026-05-01 00:00:00",
    "2026-12-31 23:59:59.999999",
    "2027-01-01 00:00:00",
    # New York's 8 March has 23 hours, and skips 02:00
    "2026-03-08 04:59:59.999999",
    "2026-03-08 05:00:00",
    "2026-03-08 06:59:59.999999",
    "2026-03-08 07:00:00",
    "2026-03-09 03:59:59.999999",
    "2026-03-09 04:00:00",
    # Its 1 November has 25, and repeats 01:00
    "2026-11-01 04:00:00",
    "2026-11-01 05:30:00",
    "2026-11-01 06:30:00",
    "2026-11-02 04:59:59.999999",
    "2026-11-02 05:00:00",
]
SPELLINGS = {
    "as_timestamp": ("timestamp", "%Y-%m-%d %H:%M:%S.%f"),
    "as_timestamptz": ("timestamptz", "%Y-%m-%d %H:%M:%S.%f+00:00"),
    "as_date": ("date", "%Y-%m-%d"),
    "as_day_text": ("text", "%Y-%m-%d"),
    "as_compact_text": ("text", "%Y%m%d"),
    "as_iso_text": ("text", "%Y-%m-%dT%H:%M:%SZ"),
    "as_spaced_text": ("text", "%Y-%m-%d %H:%M:%S"),
    "as_month_text": ("text", "%Y-%m"),
    "as_day_integer": ("int", "%Y%m%d"),
    "as_hour_integer": ("bigint", "%Y%m%d%H"),
    "as_month_integer": ("int", "%Y%m"),
}
EVENTS = (
    {name: kind for name, (kind, _) in SPELLINGS.items()},
    [[datetime.fromisoformat(at).strftime(form) for _, form in SPELLINGS.values()] for at in INSTANTS]
    + [[None] * len(SPELLINGS)],
)


def _in_april(columns, rows):
    return {"placed_on": "date"} | columns, [[f"2026-04-{day:02}", *rest] for day, *rest in rows]


ORDERS = _in_april(
    {"id": "int", "region": "text", "store": "int", "customer": "text", "shipped_on": "date"},
    [
        (1, 1, "emea", 1, "ada", "2026-04-02"),
        (1, 2, "emea", 1, "bo", "2026-04-02"),
        (1, 3, "amer", 2, "cy", "2026-04-02"),
        (1, 4, "apac", 2026, "di", "2026-04-02"),
        # The 2nd is empty.
        (3, 5, "emea", 1, None, None),
        (3, 5, "emea", 1, "", None),
        (3, 5, "emea", 2, " \t\n", None),
        (3, 6, AWKWARD, 2, "ed", "2026-04-04"),
        (3, None, "emea", 2, "fay", "2026-04-04"),
        (3, None, None, 2, "gus", "2026-04-04"),
        (4, 1, "emea", 1, "ada", "2026-04-04"),
        (4, 7, "amer", 2, None, "2026-04-04"),
    ],
)
LOADS = _in_april(
    {"batch": "text", "amount": "decimal(10, 2)"},
    [(day, batch, "1.10") for day in (1, 3, 4, 5, 6, 7, 10, 11, 12) for batch in "aab"]
    + [(13, None, "1.10")],
)
MANIFEST = (
    {"load_day": "text", "load_id": "text", "n": "int", "control": "decimal(10, 2)"},
    _in_april(
        {},
        [
            *[(1, "a", 2, "2.20"), (1, "b", 1, "1.10")],  # right
            # The 2nd has no entry and no rows; the 3rd has only rows.
            *[(4, "a", 3, "2.20"), (4, "b", 1, "1.10")],  # a row is lost
            *[(5, "a", 2, "2.21"), (5, "b", 1, "1.10")],  # a cent is lost
            *[(6, "a", 2, "2.20"), (6, "c", 1, "1.10")],  # another batch came
            *[(7, "a", 1, "2.20"), (7, "b", 2, "1.10")],  # two errors cancel out
            (8, "a", 0, None),  # nothing was sent
            (9, "a", 2, "2.20"),  # nothing came
            *[(10, "a", 2, "2.20"), (10, "b", 1, "1.10"), (10, "c", None, None)],  # an entry has no count
            *[(11, "a", 2, "2.20"), (11, "b", 1, "1.10"), (11, "c", 0, "0")],  # one batch is rightly empty
            *[(12, "a", 2, "2.20"), (12, "a", 2, "2.20"), (12, "b", 1, "1.10")],  # an entry is repeated
            (13, "a", 1, "1.10"),  # the row names no batch
        ],
    )[1],
)
# As floats, 0.29 * 100 is under 29, and 0.07 * 100 is over 7.
HUNDRED = ({"n": "int", "sparse": "int"}, [(n, None if n < 29 else n) for n in range(100)])
NAMES = (
    {"Placed On": "date", "MixedCase": "int", "select": "int", "slot": "int", "a*/b'\"c": "int"},
    [("2026-04-01", 1, None, 1, None), ("2026-04-01", 2, 1, 1, None), ("2026-04-02", None, 1, 1, 1)],
)


TYPES = {
    "spark": {"text": "string", "timestamp": "timestamp_ntz", "timestamptz": "timestamp"},
    "trino": {"text": "varchar", "timestamp": "timestamp(6)", "timestamptz": "timestamp(6) with time zone"},
    "snowflake": {"timestamp": "timestamp_ntz", "timestamptz": "timestamp_tz"},
}


def select(table, engine):
    """The table as a query, safe from Jinja."""
    spark = engine == "spark"
    kinds = TYPES.get(engine, {})

    def name(text):
        return f"`{text}`" if spark else '"' + text.replace('"', '""') + '"'

    def value(item):
        if item is None:
            return "null"
        if spark:
            return "'" + "".join(f"\\u{ord(c):04x}" if c in "'\\$" else c for c in str(item)) + "'"
        text = str(item).replace("\\", "\\\\") if engine == "snowflake" else str(item)
        return "'" + text.replace("'", "''") + "'"

    columns, rows = table
    casts = [
        f"cast(c{place} as {kinds.get(kind, kind)}) as {name(column)}"
        for place, (column, kind) in enumerate(columns.items())
    ]
    values = ",\n".join(f"({', '.join(map(value, row))})" for row in rows)
    aliases = ", ".join(f"c{place}" for place in range(len(columns)))
    return f"{{% raw %}}select {', '.join(casts)} from (values\n{values}\n) as t ({aliases}){{% endraw %}}"
