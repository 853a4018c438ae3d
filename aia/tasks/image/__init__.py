"""Images to patches or feature channels."""
