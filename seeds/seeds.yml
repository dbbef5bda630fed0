# What the shop's systems deliver, faults included. docs/example.md lists the faulty days.
seeds:
  - name: raw_customers
    description: One row per customer, from the CRM.
    config:
      meta: {owner: crm-team}
    columns:
      - name: id
        data_tests: [not_null, unique]

  - name: raw_orders
    description: One row per order as delivered, in one batch per region and day.
    config:
      meta: {owner: checkout-team}
      column_types: {ordered_at: timestamp}
    columns:
      - name: id
        data_tests: [not_null]

  - name: raw_refunds
    description: One row per refund, from the payment provider.
    config:
      meta: {owner: payments-team}
      column_types: {refunded_at: timestamp}
    columns:
      - name: id
        data_tests: [not_null, unique]

  - name: raw_load_manifest
    description: One row per batch of orders, with the count and total that the producer says it sent.
    config:
      meta: {owner: checkout-team}
    columns:
      - name: batch_id
        data_tests: [not_null, unique]
