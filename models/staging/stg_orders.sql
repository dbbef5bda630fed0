select
    id as order_id,
    customer_id,
    region,
    channel,
    batch_id,
    cast(amount_cents / 100.0 as decimal(12, 2)) as amount,
    ordered_at,
    cast(ordered_at as date) as order_date
from {{ ref('raw_orders') }}
{% if not var('late_batch', false) %}
where batch_id not like '%-late'  -- it has not arrived yet
{% endif %}
