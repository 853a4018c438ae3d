"""The experiments of Karayev, Fritz and Darrell (2014)."""
