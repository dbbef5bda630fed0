metrics:
  - name: revenue
    label: Revenue
    description: What customers paid for their orders, in dollars.
    type: simple
    type_params:
      measure: revenue

  - name: order_count
    label: Orders
    description: Orders placed.
    type: simple
    type_params:
      measure: order_count

  - name: refunded_amount
    label: Refunds
    description: What was paid back, in dollars.
    type: simple
    type_params:
      measure: refunded_amount

  - name: new_customers
    label: New customers
    description: Accounts opened.
    type: simple
    type_params:
      measure: new_customers

  - name: business_revenue
    label: Business revenue
    description: Revenue from business customers.
    type: simple
    type_params:
      measure: revenue
    filter: "{{ Dimension('customer__segment') }} = 'business'"

  - name: net_revenue
    label: Net revenue
    description: Revenue less refunds.
    type: derived
    type_params:
      expr: revenue - refunded_amount
      metrics:
        - name: revenue
        - name: refunded_amount

  - name: average_order_value
    label: Average order value
    description: Revenue per order.
    type: ratio
    type_params:
      numerator: revenue
      denominator: order_count

  - name: revenue_7d
    label: Revenue, last 7 days
    description: Revenue of a day and the six before it.
    type: cumulative
    type_params:
      measure: revenue
      cumulative_type_params:
        window: 7 days

  - name: net_revenue_growth_mom
    label: Net revenue, month over month
    description: The change in net revenue since a month before, as a fraction.
    type: derived
    type_params:
      expr: (net_revenue - month_before) / nullif(month_before, 0)
      metrics:
        - name: net_revenue
        - name: net_revenue
          alias: month_before
          offset_window: 1 month

  - name: order_to_refund_rate
    label: Orders refunded within 7 days
    description: The share of orders that are refunded within a week.
    type: conversion
    type_params:
      conversion_type_params:
        entity: order_id
        base_measure: {name: order_count}
        conversion_measure: {name: refund_count}
        window: 7 days
