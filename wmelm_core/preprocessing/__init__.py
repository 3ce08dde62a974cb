"""From the user's table to clean rows in the unit box."""
