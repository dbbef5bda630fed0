"""Where metrics come from: each reader makes a semantic model, and `graph.py` turns that into the graph."""
