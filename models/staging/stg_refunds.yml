models:
  - name: stg_refunds
    description: One row per refund, with amounts in dollars.
    config:
      meta: {owner: data-platform, partition_column: refund_date}
    data_tests:
      - run_evidence.required_field_null_rate:
          name: stg_refunds_required_fields
          arguments:
            columns: [order_id, amount]
            allow_empty: true  # a day without refunds is good news
