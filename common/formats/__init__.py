"""The layouts that logs come in. Each yields the same set of tables."""
