"""Sweeps: many runs from one file, and what a report keeps of each."""
