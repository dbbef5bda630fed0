"""Profiles and promotion, through the user's own dbt. Nothing here knows of the ledger."""
