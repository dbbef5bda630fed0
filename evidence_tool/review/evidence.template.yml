# Settings of evidence_tool. All are optional: take the `# ` from the lines that you want.
version: 1

## What is asked of assets. Requirements add up; for other settings, the last matching rule wins.
# policy:
#   # Copy released rows to this schema, for dashboards to read: `evidence_tool build --promote`.
#   - match: {tag: finance}
#     promote_to: analytics
#
#   # Block a mart unless these kinds of check ran on it. Any dbt test's name is a kind.
#   - match: {path: models/marts}
#     require_checks: [row_count, unique]
#     ttl: 30d
#
#   # Give a finding another effect: none, note, block or fail.
#   - match: {tag: finance}
#     effects: {check_warned: block, no_checks_defined: block, upstream_waived: note}
#     namespace: finance
#
#   # Tables that are rebuilt whole: their one record answers for every partition.
#   - match: {name: "dim_*"}
#     partitioned: false

## Jobs that `evidence_tool dispatch` runs once their datasets are usable.
## A command gets $EVIDENCE_PARTITION and $EVIDENCE_IDEMPOTENCY_KEY.
# consumers:
#   export_orders:
#     needs: [fct_orders]
#     command: [python, scripts/export_orders.py]
#     strict: true
#     retries: 2
#     deadline: 6h

## Runs when a consumer passes its deadline, with $EVIDENCE_MISSING.
# alert_command: [python, scripts/alert.py]
