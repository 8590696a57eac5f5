"""DFM: the multi-channel Deep Fusion Model (Lian et al., IJCAI 2018)."""
