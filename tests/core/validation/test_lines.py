import numpy as np
import pytest

from wmelm_core.rows import Rows
from wmelm_core.validation.folds import make_folds
from wmelm_core.validation.lines import find_lines

rng = np.random.default_rng(0)
T = np.linspace(0, 1, 1200)
LINE = np.repeat(np.arange(8), 150)
ALONG = np.tile(np.linspace(0, 1, 150), 8) + rng.normal(0, 1e-3, 1200)
LEVEL = np.c_[ALONG, LINE / 7]


def found(x, codes=False):
    return find_lines(x, np.broadcast_to(codes, x.shape[1]), np.random.default_rng(0))


@pytest.mark.parametrize(
    "x",
    [
        LEVEL,
        LEVEL @ [[0.8, 0.6], [-0.6, 0.8]],
        LEVEL + np.c_[0 * T, 0.02 * np.sin(8 * ALONG + LINE)],
        np.c_[LINE % 3 / 2, LINE // 3 / 2, ALONG],
    ],
    ids=["level", "oblique", "bent", "boreholes"],
)
def test_each_line_gets_one_label_and_the_places_lie_off_the_lines(x):
    lines = found(x)
    assert len(set(zip(lines.labels, LINE, strict=True))) == lines.labels.max() + 1 == 8
    distances = np.linalg.norm(lines.places[:, None] - x, axis=2).min(axis=1)
    assert 0.02 < np.median(distances) < 0.15


def test_a_path_that_doubles_back_is_cut_into_lines():
    assert found(np.c_[T, 0.5 + 0.5 * np.sin(40 * T)]).labels.max() > 8


@pytest.mark.parametrize(
    "x",
    [
        rng.random((1200, 2)),
        rng.random((8, 2))[LINE] + rng.normal(0, 0.02, (1200, 2)),
        np.c_[T, T**2],
        np.c_[np.cos(6.3 * T), np.sin(6.3 * T)],
        np.c_[rng.normal(size=1200).round(1), rng.normal(size=1200)],
        np.c_[ALONG, LINE % 3],
        np.c_[LEVEL, rng.random((1200, 2))],
    ],
    ids=["scattered", "clusters", "curve", "loop", "rounded", "three settings", "table"],
)
def test_other_layouts_are_not_lines(x):
    assert found(x) is None


def test_nothing_lies_between_counts_codes_or_pixels():
    assert found(LEVEL, [False, True]) is None
    assert found(np.indices((30, 30)).reshape(2, -1).T / 29, True) is None


def test_a_held_out_line_keeps_both_its_neighbours():
    rows = Rows(LEVEL, T, np.ones(1200), groups=LINE, on_lines=True)
    held = [sorted(set(LINE[fold])) for fold in make_folds(rows, rng)]
    assert sorted(held) == [[1, 6], [2], [3], [4], [5]]
