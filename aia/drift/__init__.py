"""Detects drift without labels, by comparing what a model bought and answered with what it did on validation rows."""
