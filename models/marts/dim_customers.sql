{{ config(materialized='table') }}

select
    customer_id,
    customer_name,
    segment,
    signed_up_on
from {{ ref('stg_customers') }}
