"""From data and options to a model, and calibrating it on fresh rows."""
