rides:
  target: dev
  outputs:
    dev: {type: duckdb, path: rides.duckdb}
