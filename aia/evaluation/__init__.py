"""A model measured on labelled rows, beside the baselines."""
