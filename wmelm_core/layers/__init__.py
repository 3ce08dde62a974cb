"""What all hidden layers have in common. A network is a sum of layers."""
