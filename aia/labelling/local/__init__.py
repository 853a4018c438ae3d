"""The local model, which learns from the paid answers."""
