models:
  - name: dim_customers
    description: One row per customer, rebuilt whole on each run.
    config:
      meta: {owner: sales-analytics, partitioned: false}

    data_tests:
      - run_evidence.duplicate_idempotency:
          name: dim_customers_no_duplicates
          arguments:
            key: customer_id

    columns:
      - name: customer_id
        description: The customer's number.
        data_tests: [not_null]
      - name: customer_name
        description: The customer's name.
      - name: segment
        description: Consumer or business.
      - name: signed_up_on
        description: The day on which the account was opened.
