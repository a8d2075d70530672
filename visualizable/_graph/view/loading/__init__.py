"""Views of files: logs, graph files, SavedModels and Keras models."""
