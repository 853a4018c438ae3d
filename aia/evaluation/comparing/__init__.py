"""`aia compare`: several models on the same rows, at equal cost."""
