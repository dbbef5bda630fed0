sources:
  - name: raw
    tables:
      - name: rides
        description: One file for each day.
        config:
          meta: {external_location: "data/*.csv"}
