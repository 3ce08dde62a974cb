"""Random tables, and the many ways in which people save them."""

import csv
import datetime as dt
import gzip
import io
from dataclasses import dataclass

import numpy as np
import polars as pl
import xlsxwriter
from hypothesis import strategies as st

NAMES = ["Größe (m²)", "load, kW", "T", "site", "when", "ok", "n"]


def make_table(seed, n_rows=12):
    """Its first row leaves no doubt about the decimal mark or the order of day and month."""
    rng = np.random.default_rng(seed)
    days = [dt.datetime(2024, 1, 31) + dt.timedelta(int(i)) for i in rng.integers(400, size=n_rows)]
    columns = [
        np.r_[12345.25, rng.normal(0, 5000, n_rows - 1).round(2)],
        np.r_[0.5, rng.uniform(1, 9, n_rows - 1).round(3)],
        [None if i % 5 == 2 else float(i - 3) for i in range(n_rows)],
        [["Orléans", "St Ives", 'the "pit", east'][i % 3] for i in range(n_rows)],
        [dt.datetime(2024, 1, 31), *days[1:]],
        [i % 3 == 0 for i in range(n_rows)],
        rng.integers(5000, size=n_rows).astype(float),
    ]
    frame = pl.DataFrame(dict(zip(NAMES, columns, strict=True)))
    others = rng.permutation(NAMES[1:])[: rng.integers(1, len(NAMES))]
    return frame[list(rng.permutation([NAMES[0], *others]))]


@dataclass
class Style:
    separator: str = ","
    numbers: tuple[str, str] = (".", "")
    dates: str = "%Y-%m-%d"
    blank: str = ""
    quote_all: bool = False
    padded: bool = False
    header: bool = True
    above: tuple[str, ...] = ()
    below: tuple[str, ...] = ()
    empty_row: bool = False
    empty_columns: int = 0
    newline: str = "\n"
    encoding: str = "utf-8"
    gzipped: bool = False

    def cell(self, value):
        if value is None:
            return self.blank or ("NA" if self.separator == " " else "")
        if isinstance(value, float):
            mark, group = self.numbers
            return f"{value:,}".removesuffix(".0").translate({ord(","): group, ord("."): mark})
        return value.strftime(self.dates) if isinstance(value, dt.date) else str(value)

    def line(self, cells):
        out = io.StringIO()
        quoting = csv.QUOTE_ALL if self.quote_all else csv.QUOTE_MINIMAL
        csv.writer(out, delimiter=self.separator, quoting=quoting).writerow(cells)
        return out.getvalue().rstrip("\r\n")

    def write(self, frame):
        rows = [frame.columns] * self.header + [list(map(self.cell, row)) for row in frame.rows()]
        joint = self.separator + " " * self.padded
        end = joint * self.empty_columns
        lines = [joint.join(cell and self.line([cell]) for cell in row) + end for row in rows]
        if self.empty_row:
            lines.insert(3, joint * (frame.width - 1) * self.quote_all)
        data = self.newline.join([*self.above, *lines, *self.below]).encode(self.encoding)
        return gzip.compress(data) if self.gzipped else data


styles = st.builds(
    Style,
    separator=st.sampled_from(",;\t| "),
    numbers=st.sampled_from([(".", ""), (",", ""), (".", ","), (",", "."), (",", "\xa0")]),
    dates=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%d %b %Y"]),
    blank=st.sampled_from(["", "NA", "?", "#DIV/0!", "-", "null"]),
    quote_all=st.booleans(),
    padded=st.booleans(),
    header=st.booleans(),
    above=st.sampled_from(
        [(), ("Results", ""), ("# logger 7", "# by: A, B"), ("Bench run of 2024", "Rate: 5", "")]
    ),
    below=st.sampled_from([(), ("",), ("", "", ""), ("", "Source: the lab")]),
    empty_row=st.booleans(),
    empty_columns=st.integers(0, 2),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
    gzipped=st.booleans(),
)


def saved(write, **options):
    out = io.BytesIO()
    write(out, **options)
    return out.getvalue()


def workbook(**sheets):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "yyyy-mm-dd", "in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i, 0, row)
    return out.getvalue()


FORMATS = {
    "csv": lambda frame: saved(frame.write_csv),
    "xlsx": lambda frame: workbook(data=[frame.columns, *frame.rows()]),
    "parquet": lambda frame: saved(frame.write_parquet, row_group_size=5),
    "arrow file": lambda frame: saved(frame.write_ipc, compression="zstd", record_batch_size=5),
    "arrow stream": lambda frame: saved(frame.write_ipc_stream),
    "json": lambda frame: saved(frame.write_json),
    "json lines": lambda frame: saved(frame.write_ndjson),
}
