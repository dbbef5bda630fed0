name: rides
profile: rides

models:
  rides:
    marts:
      +materialized: table
