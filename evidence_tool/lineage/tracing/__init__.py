"""Traces one SQL query: for each output column, the input columns that can change it."""
