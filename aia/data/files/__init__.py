"""From paths, archives and pipes to bytes, and from bytes to text."""
