"""Our log format, and the runs of a log directory."""
