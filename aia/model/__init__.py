"""Training, the model and its file, operating points and evaluation."""
