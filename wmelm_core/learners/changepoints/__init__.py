"""Curves as polynomials between breaks, averaged over every way to place the breaks."""
