import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from service.formats.tables import read_table, remember
from tests.service.formats.styles import FORMATS, make_table, styles
from wmelm_core.preprocessing.columns import Schema

seeds = st.integers(0, 10**6)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(seeds, styles)
def test_a_table_in_any_style_reads_back_the_same(seed, style):
    frame = make_table(seed)
    read = read_table(style.write(frame)).frame
    if not style.header:
        frame.columns = [f"column_{i + 1}" for i in range(frame.width)]
    assert_frame_equal(read, frame, check_exact=True)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(seeds, styles, st.integers(0, 11))
def test_one_row_later_is_read_as_it_was_in_training(seed, style, row):
    frame = make_table(seed)
    table = read_table(style.write(frame))
    schema = remember(Schema.learn(table.frame), table.notes)
    later = read_table(style.write(frame[row]), schema=schema).frame
    expected = schema.encode(table.frame).matrix[row : row + 1]
    np.testing.assert_array_equal(schema.encode(later).matrix, expected)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("form", FORMATS)
def test_every_format_gives_the_same_matrix(form, pack):
    for seed in range(3):
        frame = make_table(seed)
        table = read_table(pack(FORMATS[form](frame)))
        assert table.notes["format"] == form.split()[0]
        expected = Schema.learn(frame).encode(frame).matrix
        np.testing.assert_array_equal(
            Schema.learn(table.frame).encode(table.frame).matrix, expected
        )
