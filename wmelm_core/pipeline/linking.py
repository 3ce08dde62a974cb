"""Choosing a network's `Link`: the target's range, and the factor that makes predictions means."""

from dataclasses import replace
from typing import Any

import numpy as np

from wmelm_core.layers import base
from wmelm_core.learners.fit import Fit
from wmelm_core.model.link import Link
from wmelm_core.model.model import Model
from wmelm_core.model.network import Network
from wmelm_core.preprocessing.target_range import inferred_range
from wmelm_core.rows import Rows, subsample
from wmelm_core.settings import Recipe

# The mean prediction may differ from the mean target by this share, which chance often explains.
MEAN_TOLERANCE = 0.03
BALANCED_ROWS = 200_000
PROBES, PROBE_CELLS = 4000, 200_000
MAX_GROWTH = 10.0  # times the largest target, past which no prediction grows exponentially


def linked(
    network: Network, rows: Rows, fit: Fit, error: float, log: bool, recipe: Recipe
) -> Network:
    """The network with its link. `error` is the fit's RMSE, standardised as its values are."""
    actual, held = rows.y[fit.held_rows], network.offset + network.scale * fit.held_values
    given = recipe.settings.target_range
    if log:
        residuals = np.log(actual) - held
        smearing = float(np.mean(np.exp(residuals - residuals.mean())))  # Duan's estimate
        low, high = given or (0.0, None)
        link = Link(low, high, _knee(network, rows.y.max()), smearing)
    else:
        link = Link(*given or inferred_range(rows.y, actual, held, error * network.scale))
    network = replace(network, link=link)
    return replace(network, link=_balanced(network, rows))


def _knee(network: Network, most: float) -> float:
    """The highest log that the network reaches in its box, where new rows may top the `most`."""
    n_inputs = len(network.box.columns)
    probes = np.random.default_rng(0).random((min(PROBES, 1 + PROBE_CELLS // n_inputs), n_inputs))
    highest = network.offset + network.scale * base.values(network.layers, probes).max()
    return float(np.clip(highest, np.log(most), np.log(MAX_GROWTH * most)))


def _balanced(network: Network, rows: Rows) -> Link:
    """Its link, scaled so that the predictions of an amount add up to the rows' own total.

    Least squares sees to that, but clipping at zero, a log scale and uneven weights undo it.
    """
    link = network.link
    if not (link.is_log or link.low == 0) or (link.clipped(rows.y.copy()) != rows.y).any():
        return link
    rows = rows.take(subsample(np.arange(len(rows)), BALANCED_ROWS))
    wanted, total = rows.w @ rows.y, rows.w @ network.predict(rows.x)[:, 0]
    if min(wanted, total) <= 0:
        return link
    change = np.clip(1, *wanted / total * (1 + MEAN_TOLERANCE * np.array([-1, 1])))
    return replace(link, factor=link.factor * float(change))


def described(link: Link) -> dict[str, Any]:
    """The link's part of a report."""
    scale = "log" if link.is_log else "linear"
    return {"target_range": [link.low, link.high], "target_scale": scale}


def admitting(model: Model, extremes: list[tuple[float, float]]) -> Model:
    """The model whose links, and their report, allow each target's new least and largest value."""
    if model.classes is not None:
        return model
    given = model.recipe.settings.target_range is not None
    networks = tuple(
        replace(network, link=network.link.admitting(least, most, given))
        for network, (least, most) in zip(model.networks, extremes, strict=True)
    )
    parts = [described(network.link) for network in networks]
    report = model.report | parts[0]
    if "targets" in report:
        pairs = zip(model.targets, parts, strict=True)
        report["targets"] = {name: report["targets"][name] | part for name, part in pairs}
    return replace(model, networks=networks, report=report)
