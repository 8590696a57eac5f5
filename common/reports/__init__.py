"""One page for a run, two runs or a sweep, with its tables and figures as files."""
