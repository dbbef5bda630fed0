select
    id as refund_id,
    order_id,
    reason,
    cast(amount_cents / 100.0 as decimal(12, 2)) as amount,
    refunded_at,
    cast(refunded_at as date) as refund_date
from {{ ref('raw_refunds') }}
