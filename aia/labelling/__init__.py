"""`aia label`: buy a paid model's answer only where a local model needs it, and certify the rest."""
