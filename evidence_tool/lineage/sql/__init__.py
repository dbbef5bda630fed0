"""All SQL analysis, through sqlglot."""
