"""A fully Bayesian Gaussian process, for few distinct settings of one to three inputs.

A few settings cannot determine the hyperparameters, so these are averaged over and not optimised.
They include the choices that an analyst would make by eye: plain or logarithmic axes, a line or a
sigmoid as the trend, and noise that is even or in proportion to the reading.

Read `processes` for the model, `prior` for its hyperparameters, and then `fitting` and `layer`.
`inverse` turns a fitted curve round, to give the value from the reading.
"""
