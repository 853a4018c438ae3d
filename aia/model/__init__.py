"""What is fitted, its file, and migrations."""
