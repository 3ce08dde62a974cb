"""Judging trained models: one on a table of new rows, or two against each other."""
