"""Users' files in, one set of tables out."""
