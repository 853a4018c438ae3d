"""Tables whose columns have prices."""
