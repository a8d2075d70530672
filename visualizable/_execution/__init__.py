"""Whatever must run is run here, on a private copy of the graph."""
