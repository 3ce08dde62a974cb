"""A grid as a CSV look-up table."""

import csv
import io
from itertools import product

from wmelm_core.export.device.grid import Grid
from wmelm_core.export.device.wording import plain, units
from wmelm_core.spreadsheets import inert


def as_table(grid: Grid, error: float) -> str:
    """Comment lines that start with #, the names, and a row for each combination of knots."""
    how = "linear" if len(grid.axes) == 1 else "bilinear"
    notes = [f"A look-up table for {how} interpolation. Exported by wmelm."]
    for axis, knots in zip(grid.axes, grid.knots, strict=True):
        ends = f"from {axis.low!r} to {axis.high!r}{units(axis)}"
        notes.append(f"Range of {_word(axis.name)}: {ends} in {len(knots)} knots")
    notes += [f"Fixed: {_word(name)} is {_word(at)}" for name, at in grid.surface.fixed.items()]
    notes.append(f"Checked worst error against the model: {error!r}")

    text = io.StringIO()
    text.writelines(f"# {note}\n" for note in notes)
    names = [*(axis.name for axis in grid.axes), grid.surface.target]
    cells = [inert(" ".join(name.split())) for name in names]
    bare = all(cell.isidentifier() for cell in cells)  # quotes keep a # or ; within its cell
    csv.writer(
        text, lineterminator="\n", quoting=csv.QUOTE_MINIMAL if bare else csv.QUOTE_ALL
    ).writerow(cells)
    points = product(*(knots.tolist() for knots in grid.knots))
    rows = zip(points, grid.table.ravel().tolist(), strict=True)
    csv.writer(text, lineterminator="\n").writerows((*point, value) for point, value in rows)
    return text.getvalue()


def _word(text: object) -> str:
    """A spreadsheet may split a line at spaces too, so a name stays one word, in brackets."""
    return f"[{plain(text).replace(' ', '_')}]"
