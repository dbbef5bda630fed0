"""Learned ranges: what an asset's own past says that a count should be. No files, clock or database."""
