"""A run from end to end: its workdir, its training and its use afterwards."""
