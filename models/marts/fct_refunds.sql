{{ config(
    materialized='incremental',
    incremental_strategy='insert_overwrite' if target.type == 'spark' else 'delete+insert',
    partition_by='refund_date' if target.type == 'spark' else none,
    unique_key='refund_date',
) }}

select
    refund_id,
    order_id,
    reason,
    amount,
    refunded_at,
    refund_date
from {{ ref('stg_refunds') }}
{% if is_incremental() %}
where {{ run_evidence.partition_filter(ref('stg_refunds'), 'refund_date') }}
{% endif %}
