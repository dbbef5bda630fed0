select ride_date, sum(fare) as fares from {{ ref('fct_rides') }} group by ride_date
