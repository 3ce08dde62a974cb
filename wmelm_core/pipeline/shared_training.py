"""A model whose targets share one basis: its rows, its metrics and its report."""

from dataclasses import replace
from typing import Any

import numpy as np

from wmelm_core.learners.shared_basis.fitting import NAME
from wmelm_core.model import sample
from wmelm_core.model.model import Model
from wmelm_core.model.shared import SharedMemories
from wmelm_core.pipeline import linking, metrics
from wmelm_core.pipeline.baseline import baseline_metrics
from wmelm_core.pipeline.examples import usable
from wmelm_core.pipeline.sharing import fit_shared
from wmelm_core.preprocessing.outliers import CODES, fill_values, missing_codes
from wmelm_core.rows import Rows, subsample
from wmelm_core.run import Run
from wmelm_core.stored import Ints

MIN_SAMPLE_ROWS = 100  # for charts, however many targets there are
NO_GAIN = 0.02  # an R² that chance explains


def without_codes(rows: Rows) -> Rows:
    """With NaN for each code such as −9999, so that a dead channel does not cost the whole row."""
    y = rows.y.copy()
    large = np.nan_to_num(abs(y)).max(axis=0) >= CODES.min() / 2
    for column in (y[:, target] for target in np.flatnonzero(large)):
        if len(known := np.flatnonzero(~np.isnan(column))):
            column[known[missing_codes(column[known])]] = np.nan
    return replace(rows, y=y)


def train_shared(
    model: Model, examples: Rows, row_numbers: Ints, run: Run
) -> tuple[Model, dict[str, Any], dict[str, dict[str, Any]]]:
    """The model without its report; what that says of all the targets; and of each."""
    used = np.flatnonzero(usable(examples).any(axis=1))
    wild = used[fill_values(examples.x[used])]
    rows = examples.take(kept := np.setdiff1d(used, wild))
    if model.recipe.settings.outliers == "auto":
        rows = without_codes(rows)
    networks, held = fit_shared(rows, model.schema.roles, model.recipe, run)

    scores, baselines = {}, {}
    for name, actual, predicted in zip(model.targets, rows.y.T, held.T, strict=True):
        known = ~np.isnan(actual)
        scored = actual[known], predicted[known, None], rows.w[known]
        scores[name], baselines[name] = metrics.scores(*scored), baseline_metrics(*scored)
    count = np.clip(sample.MAX_CELLS // len(networks), MIN_SAMPLE_ROWS, sample.MAX_ROWS)
    some = subsample(np.arange(len(rows)), int(count))
    model = replace(
        model,
        algorithm="auto",
        networks=networks,
        memories=SharedMemories(rows, row_numbers[kept]),
        held=sample.HeldRows.of(rows.take(some), held[some]),
        n_rows=len(used),
        metrics=metrics.averaged(scores),
    )
    baseline = metrics.averaged(baselines)
    del baseline["targets"]
    report: dict[str, Any] = linking.described(networks.link) | {
        "parts": [{"name": NAME, "weight": 1.0, "nodes": networks.n_nodes, "history": []}],
        "basis": {
            "clusters": len(networks.clusters),
            "components": sum(len(part.loadings) for part in networks.parts),
            "coded_cells": int(np.isnan(rows.y).sum() - np.isnan(examples.y[kept]).sum()),
        },
        "history": [],
        "validation": metrics.held_out(rows, len(rows)) | {"baseline": baseline},
        "held_out_rows": len(rows),
        "n_wild_rows": len(wild),
        "wild_rows": row_numbers[wild].tolist(),
        "warnings": _no_gain(scores),
    }
    return (
        model,
        report,
        {
            name: {"validation": report["validation"] | {"baseline": own}}
            for name, own in baselines.items()
        },
    )


def _no_gain(scores: dict[str, dict[str, Any]]) -> list[str]:
    """Channels of pure noise are usual, so only a model that is nothing else gets a warning."""
    r2 = [own["r2"] for own in scores.values() if own["r2"] is not None]
    if not r2 or np.quantile(r2, 0.9) > NO_GAIN:
        return []
    return [
        "The model predicts its targets no better than their means do. It needs other inputs or "
        "more rows."
    ]
