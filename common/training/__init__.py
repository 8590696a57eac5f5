"""The one gradient trainer."""
