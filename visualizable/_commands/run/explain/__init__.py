"""What `run` says about errors, changed names, growing graphs and retraces."""
