# The example shop. DuckDB needs no set-up; docs/engines.md describes the other two targets.
run_evidence_example:
  target: duckdb
  outputs:
    duckdb:
      type: duckdb
      path: "{{ env_var('SHOP_DUCKDB_PATH', 'shop.duckdb') }}"
      threads: 1

    postgres:
      type: postgres
      host: "{{ env_var('PGHOST', '127.0.0.1') }}"
      port: "{{ env_var('PGPORT', '5432') | as_number }}"
      user: "{{ env_var('PGUSER', 'postgres') }}"
      password: "{{ env_var('DBT_ENV_SECRET_PGPASSWORD', '') }}"
      dbname: "{{ env_var('PGDATABASE', 'postgres') }}"
      schema: shop

    spark:
      type: spark
      method: session
      host: localhost
      schema: shop
      server_side_parameters:
        spark.master: "{{ env_var('SPARK_MASTER', 'local[2]') }}"
        spark.driver.host: 127.0.0.1
        spark.driver.bindAddress: 127.0.0.1
        spark.ui.enabled: "false"
        spark.sql.shuffle.partitions: "2"
