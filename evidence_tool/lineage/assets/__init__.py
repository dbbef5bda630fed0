"""Column lineage across a dbt project: its sources, seeds, models and snapshots."""
