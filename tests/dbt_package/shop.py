"""What the example shop's fortnight holds, as docs/example.md tells it."""

ALL_DAYS = "2026-03-09..2026-04-19"
FORTNIGHT = "2026-04-06..2026-04-19"
FAULTS = {
    ("2026-04-07", "fct_orders_matches_manifest"): "fail",
    ("2026-04-08", "fct_orders_required_fields"): "warn",
    ("2026-04-09", "fct_orders_no_duplicates"): "fail",
    ("2026-04-10", "fct_orders_required_fields"): "fail",
    ("2026-04-18", "fct_orders_row_count"): "fail",
    ("2026-04-19", "fct_orders_complete"): "fail",
}


def verify_fortnight(run):
    faults = {
        (key, name): level
        for name, result in run.results.items()
        if result.marker
        for key, level in result.levels.items()
        if level != "pass"
    }
    assert faults == FAULTS, run.output
    assert run.named("fail") == {name for _, name in FAULTS}
    assert not run.named("error") | run.named("warn") | run.named("skipped")
