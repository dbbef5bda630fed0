"""An Apache Ossie ontology, *lowered* onto a semantic model: its concepts become joins and metrics."""
