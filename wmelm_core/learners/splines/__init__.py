"""Multilevel B-splines, for curves and surfaces with many rows."""
