"""Every question about a view is answered here, once, for all the features above."""
