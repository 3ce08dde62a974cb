from wmelm_cli.printing import scores


def test_a_few_targets_get_a_line_each_and_many_share_one():
    def metrics(count):
        return {"rmse": 2.0, "targets": {f"t{i}": {"rmse": 2.0} for i in range(count)}}

    assert scores(metrics(2)) == ["t0: rmse 2", "t1: rmse 2"]
    assert scores(metrics(300)) == ["rmse 2 (means over 300 targets)"]
