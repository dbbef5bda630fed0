"""An Apache Ossie ontology, lowered onto a semantic model."""
