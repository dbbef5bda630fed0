select
    id as customer_id,
    name as customer_name,
    segment,
    signed_up_on
from {{ ref('raw_customers') }}
