"""Records to priced parts."""
