"""One file a run. Each has `get_config()`."""
