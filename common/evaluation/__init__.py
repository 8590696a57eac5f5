"""Scoring requests, and measuring and writing the scores."""
