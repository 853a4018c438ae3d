"""Tables of results to files."""
