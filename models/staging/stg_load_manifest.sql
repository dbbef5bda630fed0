select
    batch_id,
    order_count,
    cast(amount_cents / 100.0 as decimal(12, 2)) as amount,
    order_date
from {{ ref('raw_load_manifest') }}
{% if not var('late_batch', false) %}
where batch_id not like '%-late'  -- it has not arrived yet
{% endif %}
