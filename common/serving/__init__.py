"""`--mode=serve`: a trained run behind a site, which hears of each click."""
