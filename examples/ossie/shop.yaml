# The example shop as an Apache Ossie model, over the tables that `dbt build` makes.
#   evidence_tool lineage --model examples/ossie/shop.yaml
version: 0.3.0.dev0
name: shop

datasets:
  - name: orders
    description: One row per order.
    source: shop.main.fct_orders
    primary_key: [order_id]
    fields:
      - {name: order_id, expression: {sql: order_id}}
      - {name: customer_id, expression: {sql: customer_id}}
      - {name: order_date, expression: {sql: order_date}, datatype: Date}
      - {name: region, expression: {sql: region}, label: Sales region}
      - {name: channel, expression: {sql: channel}}
      - {name: amount, expression: {sql: amount}}

  - name: refunds
    description: One row per refund, with the region of its order.
    source: >-
      select refunds.*, orders.region
      from shop.main.fct_refunds as refunds
      join shop.main.fct_orders as orders on orders.order_id = refunds.order_id
    primary_key: [refund_id]
    fields:
      - {name: refund_id, expression: {sql: refund_id}}
      - {name: order_id, expression: {sql: order_id}}
      - {name: refund_date, expression: {sql: refund_date}, datatype: Date}
      - {name: reason, expression: {sql: reason}}
      - {name: region, expression: {sql: region}}
      - {name: amount, expression: {sql: amount}}

  - name: customers
    description: One row per customer.
    source: shop.main.dim_customers
    primary_key: [customer_id]
    fields:
      - {name: customer_id, expression: {sql: customer_id}}
      - {name: segment, expression: {sql: segment}}
      - {name: is_business, expression: {sql: "segment = 'business'"}}

relationships:
  - {name: placed_by, from: orders, to: customers, from_columns: [customer_id], to_columns: [customer_id]}
  - {name: pays_back, from: refunds, to: orders, from_columns: [order_id], to_columns: [order_id]}

metrics:
  - name: revenue
    expression: {sql: SUM(orders.amount)}
  - name: order_count
    expression: {sql: COUNT(orders.order_id)}
  - name: refunded_amount
    expression: {sql: SUM(refunds.amount)}

  # A bare name outside an aggregate is another metric.
  - name: net_revenue
    expression: {sql: revenue - refunded_amount}
  - name: average_order_value
    expression: {sql: "revenue / NULLIF(order_count, 0)"}

  # Filters and windows over a metric are declared in the DATUS extension.
  - name: business_revenue
    expression: {sql: SUM(CASE WHEN customers.is_business THEN orders.amount END)}
    nonportable_extensions:
      - vendor_name: DATUS
        data: {derive: {type: filter, base: revenue, where: customers.is_business}}
  - name: revenue_7d
    expression: {sql: SUM(orders.amount)}
    nonportable_extensions:
      - vendor_name: DATUS
        data: {window: {base: revenue, type: rolling, function: sum, periods: 7}}
