"""The fitted state, and how it is saved."""
