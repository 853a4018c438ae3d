"""The predictors of a number."""
