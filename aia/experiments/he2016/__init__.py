"""The experiments of He, Mineiro and Karampatziakis (2016)."""
