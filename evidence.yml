# The example shop's settings. docs/configuration.md describes each one.
version: 1

policy:
  # Dashboards read the marts from the schema `analytics`, which gets only released rows.
  - match: {path: models/marts}
    promote_to: analytics

  - match: {name: fct_orders}
    require_checks:
      - manifest_consistency
      - row_count
      - duplicate_idempotency
      - required_field_null_rate
      - partition_completeness

# A chain: the digest runs for a day once that day's export has.
consumers:
  export_revenue:
    needs: [daily_revenue]
    command: [python, examples/consumers/export_revenue.py]
    produces: [finance/revenue_export]
    strict: true
    retries: 1

  write_digest:
    needs: [finance/revenue_export]
    command: [python, examples/consumers/write_digest.py]
