"""DAN: Deep Attention Neural Network for News Recommendation (Zhu et al., AAAI 2019)."""
