"""evidence.yml."""
