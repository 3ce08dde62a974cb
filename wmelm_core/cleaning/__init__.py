"""What is done to the rows before a machine sees them."""
