"""Snapshot ids from an Iceberg catalog."""
