"""What an update tells its user: the error on the new rows, and whether to retrain."""

from dataclasses import replace
from typing import Any

from wmelm_core.model.model import Model
from wmelm_core.pipeline import metrics
from wmelm_core.pipeline.baseline import baseline_metrics
from wmelm_core.pipeline.drift import DriftTest
from wmelm_core.rows import Rows


def rows_given(model: Model) -> int:
    """The rows of the training table and of every update, used or not."""
    report = model.report
    unused = report.get("rows_without_target", 0) + report.get("rows_without_weight", 0)
    return int(report.get("rows_given", model.n_rows + unused))


def measured_on_new_rows(model: Model, scored: list[Rows], tests: list[DriftTest]) -> Model:
    """The model with the metrics of new rows, whose `x` is what it gave before it learnt them."""
    scores, reports = {}, dict(model.report.get("targets", {model.targets[0]: model.report}))
    for name, rows, test in zip(model.targets, scored, tests, strict=True):
        if not len(rows):
            scores[name] = model.metrics.get("targets", {}).get(name, model.metrics)
            continue
        scores[name] = metrics.scores(rows.y, rows.x, rows.w)
        validation = reports[name].get("validation", {"held_out": "rows"}) | {
            "new_rows": test.n_rows,
            "baseline": baseline_metrics(rows.y, rows.x, rows.w),
        }
        reports[name] = reports[name] | {"validation": validation}
    first = {key: value for key, value in reports[model.targets[0]].items() if key == "validation"}
    report = model.report | first | ({"targets": reports} if len(reports) > 1 else {})
    return replace(model, metrics=metrics.averaged(scores), report=report)


def with_update(model: Model, update: dict[str, Any], tests: list[DriftTest]) -> Model:
    """The model with `update` in its report. Its warnings replace those of the update before."""
    warnings = [retrain_warning(update)] if update["retrain"] else []
    if not (warnings or update["regrown"]) and any(t.set_aside > t.n_rows / 2 for t in tests):
        warnings = [
            "Most of the new rows are far from what the model expects, so they were set aside. "
            "If they are right, retrain the model."
        ]
    stale = model.report.get("update", {}).get("warnings", [])
    report = model.report | {
        "update": update | {"warnings": warnings},
        "warnings": [text for text in model.warnings if text not in stale] + warnings,
        "rows_given": update["first_row"] + update["new_rows"] + update["rows_skipped"],
    }
    return replace(model, report=report)


def retrain_warning(update: dict[str, Any]) -> str:
    advice = "Retrain the model on all the rows"
    if update["drift"]:
        advice += (
            " that still hold. Until then its metrics are those of the new rows, and its "
            "intervals may be too narrow"
        )
    return f"{update['reason']} {advice}."
