"""Gaussian processes, which are extreme learning machines in kernel form."""
