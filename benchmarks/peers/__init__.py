"""PyTorch peers: the models that a user would otherwise run, written as an expert would."""
