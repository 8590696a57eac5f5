"""Everything that models share. It knows no model."""

if __name__ != "newsjax.common":  # a checkout would else load every class twice
    raise ImportError("Import what you need from `newsjax`, as in `from newsjax import Model`. See CHANGELOG.md.")
