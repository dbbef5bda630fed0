"""dbt's files as typed values. No other package knows their formats."""
