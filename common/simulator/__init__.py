"""A seeded, synthetic news site: its words, its articles, its audience, their visits and their other channels."""
