"""What is known of each candidate at the time of its request. docs/signals.md lists them, and says how to add one."""
