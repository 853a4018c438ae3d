"""`aia count`: estimates each label's share of the rows from a sample of paid answers."""
