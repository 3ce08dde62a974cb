"""Cells as people spell them: blanks, numbers, dates and labels, read a column at a time."""
