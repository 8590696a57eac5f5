"""What a model is, and the layers that several share."""
