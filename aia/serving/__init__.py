"""A model's answers: for batches, single items and live episodes, and explained step by step."""
