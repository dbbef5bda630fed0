models:
  - name: fct_rides
    description: One row for each ride.
    config: {event_time: ride_date}
    columns:
      - name: ride_id
        data_tests: [unique, not_null]

  - name: daily_fares
    description: One row for each day.
    config: {event_time: ride_date}
    columns:
      - name: ride_date
        data_tests: [unique]
