models:
  - name: fct_orders
    description: One row per order, partitioned by the day on which it was placed.
    config:
      meta: {owner: sales-analytics, partition_column: order_date}

    data_tests:
      - run_evidence.manifest_consistency:
          name: fct_orders_matches_manifest
          arguments:
            manifest: ref('stg_load_manifest')
            manifest_partition_column: order_date
            manifest_count_column: order_count
            batch_column: batch_id
            total_column: amount

      - run_evidence.row_count:
          name: fct_orders_row_count
          arguments:
            min_rows: 15
            max_rows: 100
            input: ref('stg_orders')
            min_ratio: 1
            max_ratio: 1

      - run_evidence.duplicate_idempotency:
          name: fct_orders_no_duplicates
          arguments:
            key: order_id

      - run_evidence.required_field_null_rate:
          name: fct_orders_required_fields
          arguments:
            columns: [order_id, customer_id, amount]
            warn_rate: 0.01
            max_rate: 0.05

      - run_evidence.partition_completeness:
          name: fct_orders_complete
          arguments:
            expected_column: region
            expected_values: [amer, apac, emea]
            lookback: 1
            except_dates: ["2026-03-08"]  # the day before the shop opened

    columns:
      - name: order_id
        description: The order's number.
      - name: customer_id
        description: Who placed the order.
        data_tests:
          - relationships:
              name: fct_orders_known_customers
              arguments:
                to: ref('dim_customers')
                field: customer_id
      - name: region
        description: The storefront that took the order.
      - name: channel
        description: Web or app.
      - name: batch_id
        description: The delivery in which the order arrived.
      - name: amount
        description: What the customer paid, in dollars.
      - name: ordered_at
        description: When the order was placed, in UTC.
      - name: order_date
        description: The UTC day on which the order was placed.
