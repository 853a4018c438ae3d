"""Operating points: measuring, choosing, certifying and hedging them."""
