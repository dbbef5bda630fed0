models:
  - name: fct_refunds
    description: One row per refund, partitioned by the day on which it was paid.
    config:
      meta: {owner: finance-analytics, partition_column: refund_date}

    data_tests:
      - run_evidence.duplicate_idempotency:
          name: fct_refunds_no_duplicates
          arguments:
            key: refund_id
            allow_empty: true

      - run_evidence.row_count:
          name: fct_refunds_row_count
          arguments:
            input: ref('stg_refunds')
            min_ratio: 1
            allow_empty: true

    columns:
      - name: refund_id
        description: The refund's number.
      - name: order_id
        description: The order that was refunded.
      - name: reason
        description: Why the customer asked for it.
      - name: amount
        description: What was paid back, in dollars.
      - name: refunded_at
        description: When the refund was paid, in UTC.
      - name: refund_date
        description: The UTC day on which the refund was paid.
