"""Folding new rows into a model.

The fitted weights β₀ and the old rows' curvature G₀ = H₀ᵀW₀H₀ say all that those rows have to say
about the same nodes, so with r = y − f(x) on the new rows,

    β = β₀ + (G₀ + Λ + H₁ᵀW₁H₁)⁻¹ H₁ᵀW₁r

is the penalised least-squares fit to all the rows. For classes it is a damped Newton step.
The sums over new rows add up across chunks, which is also how a very large table is fitted.
"""

import time
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from wmelm_core.errors import InputError
from wmelm_core.layers import base
from wmelm_core.layers.least_squares import normal_equations
from wmelm_core.model.model import Model
from wmelm_core.model.network import Network
from wmelm_core.model.statistics import Evidence, Memory, curvature, is_small, probabilities
from wmelm_core.numerics.compiled import serial_blas
from wmelm_core.pipeline.drift import DriftTest, judge
from wmelm_core.pipeline.examples import Examples
from wmelm_core.pipeline.training import grow
from wmelm_core.preprocessing.columns import read_targets
from wmelm_core.rows import Rows

OUTGROWN = 3  # a small table that has grown this many times over can afford better nodes


@dataclass(frozen=True)
class Share:
    """One target's part of a summary. `rows` is None once they are too many to keep."""

    evidence: Evidence
    surprise: DriftTest
    rows: Rows | None

    def __add__(self, other: Self) -> Self:
        rows = None if self.rows is None or other.rows is None else self.rows + other.rows
        kept = rows if rows is not None and is_small(rows) else None
        return type(self)(self.evidence + other.evidence, self.surprise + other.surprise, kept)


@dataclass(frozen=True)
class Summary:
    """What some new rows mean for one model, in a size that does not grow with them. Adds up."""

    shares: tuple[Share, ...]
    n_rows: int
    n_skipped: int
    n_unsupported: int

    def __add__(self, other: Self) -> Self:
        return type(self)(
            tuple(a + b for a, b in zip(self.shares, other.shares, strict=True)),
            self.n_rows + other.n_rows,
            self.n_skipped + other.n_skipped,
            self.n_unsupported + other.n_unsupported,
        )


@serial_blas()
def summarise(model: Model, X: Any, y: Any, weights: Any = None) -> Summary:
    encoded = model.schema.encode(X)
    examples = Examples.of(encoded.matrix, _targets(model, y), weights)
    shares = tuple(
        _share(network, memory, examples.rows(target)[0])
        for target, (network, memory) in enumerate(zip(model.networks, model.memories, strict=True))
    )
    used = examples.usable().sum(axis=1) > 0
    return Summary(
        shares, int(used.sum()), int((~used).sum()), int(used[encoded.unsupported].sum())
    )


@serial_blas()
def absorb(model: Model, summary: Summary) -> Model:
    """The model that has also learnt from the summarised rows.

    If they need nodes that it lacks, it grows them where it still has all the rows; else
    `report["update"]` says to retrain, and why.
    """
    if not summary.n_rows:
        raise InputError("None of the new rows has a target and a weight above zero.", "no_rows")
    parts = list(zip(model.networks, model.memories, summary.shares, strict=True))
    reasons = [reason for part in parts if (reason := _shortfall(*part))]
    tables = [_all_rows(memory, share) for _, memory, share in parts]
    regrow = bool(reasons) and None not in tables
    if regrow:
        updated = _regrown(model, [rows for rows in tables if rows is not None])
    else:
        networks, memories = zip(*(_folded(*part) for part in parts), strict=True)
        updated = replace(model, networks=networks, memories=memories)

    unmet = [] if regrow else reasons
    if summary.n_unsupported > 0.01 * summary.n_rows:
        unmet.append(
            f"{summary.n_unsupported} new rows have a category, or lack a value, that the model's "
            "inputs have no place for."
        )
    earlier = model.report.get("update", {}).get("reason")
    unmet = unmet or ([earlier] if earlier and not regrow else [])
    update = {
        "new_rows": summary.n_rows,
        "rows_skipped": summary.n_skipped,
        "rows_set_aside": 0 if regrow else max(s.surprise.set_aside for s in summary.shares),
        "regrown": regrow,
        "retrain": bool(unmet),
        "reason": unmet[0] if unmet else None,
    }
    report = updated.report | {"update": update}
    return replace(updated, n_rows=model.n_rows + summary.n_rows, report=report)


def _targets(model: Model, y: Any) -> np.ndarray:
    targets = read_targets(y, model.task)
    if len(targets.names) != len(model.targets):
        raise InputError(
            f"y has {len(targets.names)} columns, but the model has {len(model.targets)} targets.",
            "wrong_width",
        )
    if model.classes is None or targets.classes is None:
        by_name = sorted(targets.names) == sorted(model.targets)
        order = [targets.names.index(name) for name in model.targets] if by_name else slice(None)
        return targets.values[:, order]
    codes = {str(label): code for code, label in enumerate(model.classes)}
    for label in [label for label in targets.classes.tolist() if str(label) not in codes][:1]:
        raise InputError(f"The model has no class {label!r}; retrain it to add one.", "new_class")
    recoded = np.array([*(codes[str(label)] for label in targets.classes.tolist()), np.nan])
    return recoded[np.nan_to_num(targets.values, nan=-1).astype(np.int64)]


def _share(network: Network, memory: Memory, rows: Rows) -> Share:
    outputs, w = network.predict(rows.x), rows.w / memory.unit_weight
    surprise, sound = judge(network, rows, outputs)
    if network.n_outputs == 1:
        missed = (rows.y[:, None] - outputs) / network.scale
    else:
        chances = probabilities(outputs)
        bound = curvature(chances)
        wanted = rows.y[:, None] == np.arange(network.n_outputs)
        missed, w = (wanted - chances) / bound[:, None], w * bound
    evidence = Evidence.of(network.box(rows.x), w * sound, missed, memory.grid)
    if is_small(rows):
        return Share(evidence, surprise, rows)
    return Share(evidence.compact(network), surprise, None)


def _all_rows(memory: Memory, share: Share) -> Rows | None:
    known = isinstance(memory.past, Rows) and share.rows is not None
    return memory.past + share.rows if known else None  # type: ignore[operator, return-value]


def _shortfall(network: Network, memory: Memory, share: Share) -> str | None:
    """Why these nodes will not do for the new rows, if they will not."""
    total = memory.n_rows + share.surprise.n_rows
    if isinstance(memory.past, Rows) and total >= OUTGROWN * memory.grown_on:
        return f"The nodes were grown on {memory.grown_on} rows, and there are now {total}."
    return share.surprise.verdict(network, memory.grown_on)


def _folded(network: Network, memory: Memory, share: Share) -> tuple[Network, Memory]:
    evidence = memory.evidence(network) + share.evidence
    rows = _all_rows(memory, share)
    keep_rows = rows is not None and is_small(rows)
    evidence = evidence if keep_rows else evidence.compact(network)
    delta = _correction(network, evidence)
    past = rows if rows is not None and keep_rows else evidence.settled()
    return (
        replace(network, layers=base.moved(network.layers, delta)),
        replace(memory, past=past, n_rows=memory.n_rows + share.surprise.n_rows),
    )


def _correction(network: Network, evidence: Evidence) -> np.ndarray:
    gram, moment = normal_equations(network.layers, evidence.points, evidence.missed, evidence.w)
    gram += evidence.gram
    gram[np.diag_indices(len(gram))] += base.penalty(network.layers) + 1e-13 * gram.diagonal()
    return np.linalg.solve(gram, moment + evidence.moment)


def _regrown(model: Model, tables: list[Rows]) -> Model:
    """Each target's rows go in as a block of their own, since targets may lack different rows."""
    y = np.full((sum(map(len, tables)), len(tables)), np.nan)
    y[np.arange(len(y)), np.repeat(range(len(tables)), list(map(len, tables)))] = np.concatenate(
        [rows.y for rows in tables]
    )
    joined = sum(tables[1:], tables[0])
    grown = grow(model, Examples(joined.x, y, joined.w), lambda fraction: None, time.monotonic())
    first_reading = ("rows_without_target", "rows_without_weight")
    return replace(grown, report=grown.report | {key: model.report[key] for key in first_reading})
