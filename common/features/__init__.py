"""From the log's values to the numbers that models read."""
