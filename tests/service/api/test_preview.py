"""A preview reports what training would refuse, in the same words."""

import io

import polars as pl
import pytest

ROWS = "".join(f"{i / 4},{i % 7}\n" for i in range(60))


def problems(server, content):
    return server.http.post("/preview", content=content).json()["problems"]


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        (f"x,y\n{ROWS}<0.1,3\n{ROWS}", "x", "Row 60"),
        (f"x,y\n{ROWS}inf,3\n", "x", "finite"),
        ("day,y\n01/02/2024,1\n01/03/2024,2\n02/03/2024,4\n", "day", "`date_order`"),
        ("x,y\n", None, "only a header"),
        ("x,y\n1,2\n", None, "at least 3 rows"),
        ("y\n1\n2\n3\n", None, "`separator`"),
        ("Dear all\nThe readings follow next week\nWith thanks\n", None, "only one column"),
    ],
    ids=range(7),
)
def test_a_preview_has_the_message_that_training_gives(server, text, column, words):
    (problem,) = problems(server, text)
    refused = server.http.post("/train?target=y", content=text).json()
    assert problem == {"column": column, "code": refused["code"], "detail": refused["detail"]}
    assert words in problem["detail"]


def test_a_sound_file_has_no_problems_and_one_of_names_alone_has(server):
    assert problems(server, f"x,y\n{ROWS}") == []
    names = "a,b\n" + "".join(f"Ann {'n' * i},Bob {'b' * i}\n" for i in range(60))
    assert [problem["code"] for problem in problems(server, names)] == ["no_inputs"]


def test_a_fault_is_found_past_the_first_chunk(server):
    n_rows = 30_000  # with 100 columns, more than one chunk
    late = pl.when(pl.int_range(n_rows) < n_rows - 1).then(1.0).otherwise(float("inf"))
    frame = pl.select(*(pl.lit(0.5).alias(f"x{i}") for i in range(99)), y=late)
    frame.write_parquet(file := io.BytesIO())
    (problem,) = problems(server, file.getvalue())
    assert problem["column"] == "y" and f"Row {n_rows - 1} " in problem["detail"]
