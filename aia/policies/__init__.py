"""Which part to buy next, and when to stop."""
