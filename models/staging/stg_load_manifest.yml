models:
  - name: stg_load_manifest
    description: One row per batch of orders that the producer declared.
    config:
      meta: {owner: data-platform, partition_column: order_date}
    data_tests:
      - run_evidence.duplicate_idempotency:
          name: stg_load_manifest_no_duplicates
          arguments:
            key: batch_id
            across_partitions: true
