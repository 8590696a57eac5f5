"""One file an experiment, for --mode=sweep. Each sets EXPERIMENT. docs/experiments.md describes them."""
