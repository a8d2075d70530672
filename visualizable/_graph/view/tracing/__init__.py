"""Views of functions, modules and models, made by tracing one call."""
