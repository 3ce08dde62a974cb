"""Kriging: exact Gaussian processes for few rows with little or no noise, such as a simulator's.

Beside a length scale for each input, the likelihood chooses a power of each input, how far the
inputs interact, and whether the target is better seen on a log axis.

Read `covariance` for the kernel, `process` for the model, and then `prior` and `likelihood`.
"""
