"""One config for each baseline."""
