"""Parts seen to class probabilities."""
