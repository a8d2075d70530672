"""`record`, which notes where each op comes from and renames nothing."""
