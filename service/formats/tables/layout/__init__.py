"""Where a table stands among the rows of a sheet or text file, and which row names its columns.

The table is the longest run of rows that split alike into values (numbers, dates or times). Other
rows are judged by what they hold in its value columns: values make a row data, and words make it a
heading or a remark. A doubtful row is kept, so that its stray cell or missing field gets an error.
"""
