{{ config(
    materialized='incremental',
    incremental_strategy='insert_overwrite' if target.type == 'spark' else 'delete+insert',
    partition_by='revenue_date' if target.type == 'spark' else none,
    unique_key='revenue_date',
) }}

with movements as (
    select order_date as revenue_date, 1 as orders, amount as revenue, 0 as refunds
    from {{ ref('fct_orders') }}
    {% if is_incremental() %}
    where {{ run_evidence.partition_filter(ref('fct_orders'), 'order_date') }}
    {% endif %}

    union all

    select refund_date as revenue_date, 0 as orders, 0 as revenue, amount as refunds
    from {{ ref('fct_refunds') }}
    {% if is_incremental() %}
    where {{ run_evidence.partition_filter(ref('fct_refunds'), 'refund_date') }}
    {% endif %}
)

select
    sum(orders) as orders,
    sum(revenue) as revenue,
    sum(refunds) as refunds,
    sum(revenue) - sum(refunds) as net_revenue,
    revenue_date
from movements
group by revenue_date
