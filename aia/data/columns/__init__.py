"""What a column's name and cells mean."""
