"""From a dbt run to stored evidence: generate and build."""
