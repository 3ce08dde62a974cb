"""A quick run of benchmarks/studies.py."""

from benchmarks.studies import draw, faults


def test_few_random_studies_are_confidently_wrong():
    studies = [draw(seed, max_rows=200) for seed in range(5000, 5060)]
    wrong = [(study.about, found) for study in studies if (found := faults(study))]
    assert len(wrong) <= 2, wrong
