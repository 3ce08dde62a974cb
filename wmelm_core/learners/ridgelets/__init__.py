"""Ridgelet nodes: placed by gradient descent or by a swarm, pruned, and solved for."""
