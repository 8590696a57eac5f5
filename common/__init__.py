"""Everything that models share. It knows no model."""
