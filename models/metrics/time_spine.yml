models:
  - name: time_spine
    description: One row per day of 2026, for metrics that look across days.
    config:
      meta: {owner: data-platform, partitioned: false}
    time_spine:
      standard_granularity_column: date_day
    columns:
      - name: date_day
        granularity: day
        data_tests: [unique]
