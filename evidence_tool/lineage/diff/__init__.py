"""What changes between two versions of a dbt project, as for a pull request."""
