"""Whole resolutions under a Gaussian prior each: the stationary part of a fit."""
