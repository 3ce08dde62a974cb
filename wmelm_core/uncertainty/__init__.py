"""How far to trust a prediction: intervals, the data's support, and extrapolation."""
