"""The nearest units of one sample or of many rows, and the shortest paths between units."""
