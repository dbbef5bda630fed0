"""Where metrics come from: readers make one semantic model, and one projection makes the graph."""
