"""Where a table stands among the rows of a sheet or text file, and which row names its columns.

The table is the longest run of rows that split alike into values (numbers, dates or times). Its
header is a row above with words where the table has values. The rest is left out.
A doubtful row is kept, so that its stray cell or missing field gets an error.
"""
