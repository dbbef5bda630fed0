models:
  - name: daily_revenue
    description: One row per day, with what was sold and what was paid back.
    config:
      meta: {owner: finance-analytics, partition_column: revenue_date}

    data_tests:
      - run_evidence.row_count:
          name: daily_revenue_row_count
          arguments:
            max_rows: 1

    columns:
      - name: orders
        description: Orders placed that day.
      - name: revenue
        description: What those orders came to, in dollars.
      - name: refunds
        description: What was paid back that day, in dollars.
      - name: net_revenue
        description: Revenue less refunds.
      - name: revenue_date
        description: The UTC day.

exposures:
  - name: revenue_dashboard
    label: Revenue dashboard
    type: dashboard
    description: What the finance team reads each morning.
    owner:
      name: Finance analytics
      email: finance-analytics@example.com
    depends_on:
      - ref('daily_revenue')
