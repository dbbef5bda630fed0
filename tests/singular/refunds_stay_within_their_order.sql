-- No refund is for an unknown order, or for more than the order came to.
select refunds.refund_id
from {{ ref('stg_refunds') }} as refunds
left join {{ ref('stg_orders') }} as orders on orders.order_id = refunds.order_id
where orders.order_id is null or refunds.amount > orders.amount
