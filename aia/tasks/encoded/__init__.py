"""Texts whose sentences are embedded by a neural encoder."""
