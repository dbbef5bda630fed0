-- A rerun replaces whole days, so it never adds a second copy of one.
{{ config(
    materialized='incremental',
    incremental_strategy='insert_overwrite' if target.type == 'spark' else 'delete+insert',
    partition_by='order_date' if target.type == 'spark' else none,
    unique_key='order_date',
) }}

-- dbt lets a failed test stop only models downstream of all that it reads, the manifest included.
-- depends_on: {{ ref('stg_load_manifest') }}

select
    order_id,
    customer_id,
    region,
    channel,
    batch_id,
    amount,
    ordered_at,
    order_date
from {{ ref('stg_orders') }}
{% if is_incremental() %}
where {{ run_evidence.partition_filter(ref('stg_orders'), 'order_date') }}
{% endif %}
