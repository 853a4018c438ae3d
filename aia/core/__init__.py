"""Parts, prices, losses and the one acquisition loop. NumPy only."""
