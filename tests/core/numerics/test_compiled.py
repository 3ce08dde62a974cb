from contextlib import closing
from itertools import count, islice

import pytest

from wmelm_core.numerics.compiled import in_rounds


@pytest.mark.parametrize("threads", "1234")
def test_rounds_come_in_order_and_run_at_most_one_ahead(monkeypatch, threads):
    monkeypatch.setenv("WMELM_THREADS", threads)
    counters = [count() for _ in range(3)]
    with closing(in_rounds(next, counters, 50)) as rounds:
        assert list(islice(rounds, 20)) == [[done] * 3 for done in range(20)]
    assert {next(counter) for counter in counters} <= {20, 21}
    assert len(list(in_rounds(next, counters, 4))) == 4


def test_an_error_in_a_round_reaches_the_caller(monkeypatch):
    monkeypatch.setenv("WMELM_THREADS", "2")
    with pytest.raises(IndexError):
        list(in_rounds(list.pop, [[1, 2, 3], [1], [1, 2, 3]], 3))
