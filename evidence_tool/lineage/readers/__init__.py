"""A reader per semantic format. Each gives a `SemanticModel`."""
