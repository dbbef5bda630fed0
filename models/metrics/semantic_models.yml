semantic_models:
  - name: orders
    description: One row per order.
    model: ref('fct_orders')
    defaults:
      agg_time_dimension: order_date
    entities:
      - {name: order_id, type: primary}
      - {name: customer, type: foreign, expr: customer_id}
    dimensions:
      - {name: order_date, type: time, type_params: {time_granularity: day}}
      - {name: region, type: categorical}
      - {name: channel, type: categorical}
    measures:
      - {name: revenue, agg: sum, expr: amount}
      - {name: order_count, agg: sum, expr: "1"}

  - name: refunds
    description: One row per refund.
    model: ref('fct_refunds')
    defaults:
      agg_time_dimension: refund_date
    entities:
      - {name: refund, type: primary, expr: refund_id}
      - {name: order_id, type: foreign}
    dimensions:
      - {name: refund_date, type: time, type_params: {time_granularity: day}}
      - {name: reason, type: categorical}
    measures:
      - {name: refunded_amount, agg: sum, expr: amount}
      - {name: refund_count, agg: sum, expr: "1"}

  - name: customers
    description: One row per customer.
    model: ref('dim_customers')
    defaults:
      agg_time_dimension: signed_up_on
    entities:
      - {name: customer, type: primary, expr: customer_id}
    dimensions:
      - {name: signed_up_on, type: time, type_params: {time_granularity: day}}
      - {name: segment, type: categorical}
    measures:
      - {name: new_customers, agg: count_distinct, expr: customer_id}
