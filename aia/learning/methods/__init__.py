"""What --method can name. Each trains a predictor and a family of policies."""
