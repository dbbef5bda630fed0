models:
  - name: stg_customers
    description: One row per customer.
    config:
      meta: {owner: data-platform, partitioned: false}
    columns:
      - name: customer_id
        data_tests: [not_null, unique]
