select ride_id, ride_date, fare from {{ source('raw', 'rides') }}
