"""The log as integer arrays, and what was known at each time."""
