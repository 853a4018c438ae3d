"""Time series, read from the start one step or one window at a time."""
