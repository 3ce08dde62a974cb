"""The longest run of rows that split alike into values."""

from collections.abc import Sequence
from itertools import groupby

from service.formats.tables.layout.cell_types import VALUE, WORD, Row, cell_type, is_comment

PROFILE_ROWS = 40  # rows that show which columns hold values
HEADER_WEIGHT = 2  # a header above a run counts as this many rows, and so does a list of settings


def longest_run(rows: Sequence[Row], used: Sequence[int]) -> list[int]:
    """The numbers of its rows, out of those in `used`. Comments do not interrupt a run.

    Rows of words alone are the table only if no row has values, or if many of them end the file.
    """

    def shape(i: int) -> tuple[int, bool]:
        types = map(cell_type, rows[i])
        return len(rows[i]), VALUE in types or WORD not in map(cell_type, rows[i])

    lines = [i for i in used if not is_comment(rows[i])] or used
    runs = [(*key, list(run)) for key, run in groupby(lines, shape)]

    def weight(k: int) -> tuple[int, int]:
        width, _, run = runs[k]
        has_header = k > 0 and runs[k - 1][:2] == (width, False)
        length = min(len(run), HEADER_WEIGHT) if are_settings(rows, run) else len(run)
        return length + HEADER_WEIGHT * has_header, len(run) * width

    with_values = [
        k
        for k, (_, is_data, run) in enumerate(runs)
        if is_data and any(VALUE in map(cell_type, rows[i]) for i in run)
    ]
    if with_values and (runs[-1][1] or len(runs[-1][2]) < PROFILE_ROWS):
        return runs[max(reversed(with_values), key=weight)][2]
    alike = [list(run) for _, run in groupby(lines[-PROFILE_ROWS:], lambda i: len(rows[i]))]
    return max(reversed(alike), key=len, default=[])


def are_settings(rows: Sequence[Row], run: Sequence[int]) -> bool:
    """Whether the rows begin with names that all differ, as "Rate,100" and "Gain,2" do."""
    names = {rows[i][0] for i in run}
    return len(names) == len(run) and cell_type(rows[run[0]][0]) != VALUE
