"""What a view means: the roles of its ops, its weights, shapes, costs and structure."""
