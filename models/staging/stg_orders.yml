models:
  - name: stg_orders
    description: One row per order as delivered, with amounts in dollars.
    config:
      meta: {owner: data-platform, partition_column: order_date}
    data_tests:
      - run_evidence.row_count:
          name: stg_orders_row_count
    columns:
      - name: region
        data_tests:
          - accepted_values:
              arguments:
                values: [amer, apac, emea]
