"""Whether a new version of a model does as well as the served one, on rows neither was fitted to.

There are two sets of such rows: the new version's out-of-fold sample, and the served version's
(see losses.py). Each favours the model that did not give it, since out-of-fold predictions come
from fewer rows, so they are pooled. But if the data has changed, each model wins on its own rows.
Then the newer rows decide, unless the new version explains far less of them than the served one
did of its own: that is what wrong labels look like.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wmelm_core.model.model import Model
from wmelm_core.preprocessing.columns.names import listed, match_columns
from wmelm_core.scoring import losses
from wmelm_core.scoring.losses import Metric, Scored
from wmelm_core.scoring.significance import TIE, Losses, TTest
from wmelm_core.stored import Floats, Ints

FALSE_ALARMS = 0.025  # the one-sided level of each test, shared among the targets
CLEARLY = 1.21  # a ratio of the mean losses: 10% in RMSE
SKILL_KEPT = 2 / 3  # of the served version's gain over the baseline
ROUNDING = 1e-10  # of the baseline's loss; a smaller difference is no difference
ENOUGH_PAIRS = 200  # with fewer, and under half the sample, each model's own sample is used
_NAMES = {"rmse": "RMSE", "log_loss": "log loss", "error_rate": "error rate"}


@dataclass(frozen=True)
class Verdict:
    """`scores` has, for each target, the `metric`, the number of `rows`, `new` and `served`."""

    acceptable: bool
    reason: str
    warnings: list[str] = field(default_factory=list)
    scores: dict[str, dict[str, Any]] = field(default_factory=dict)


def compare(new: Model, served: Model, *, rows_are_new: bool = False) -> Verdict:
    """`rows_are_new` vouches that `served` was fitted to none of the new version's sample."""
    if (new.task, set(new.targets)) != (served.task, set(served.targets)):
        now, before = (f"{listed(m.targets)} by {m.task}" for m in (new, served))
        reason = f"It predicts {now}, and the version served before it predicts {before}."
        return Verdict(False, reason, [reason, *_other_inputs(new, served)])
    metric = losses.shared_metric(new, served)
    on_new, on_old = losses.on_sample(served, new, metric), losses.on_sample(new, served, metric)
    verdicts = [
        _judge(new, served, t, metric, on_new and on_new[t], on_old and on_old[t], rows_are_new)
        for t in new.targets
    ]
    first = min(verdicts, key=lambda verdict: (verdict.acceptable, not verdict.warnings))
    scores = {name: score for verdict in verdicts for name, score in verdict.scores.items()}
    inputs = _other_inputs(new, served)
    if first.acceptable and None in match_columns(new.features, served.features):
        return Verdict(False, inputs[0], inputs, scores)
    return Verdict(first.acceptable, first.reason, first.warnings + inputs, scores)


def _other_inputs(new: Model, served: Model) -> list[str]:
    if match_columns(new.features, served.features) == list(range(len(served.features))):
        return []
    return [
        f"It needs other inputs than the version served before it: {listed(new.features)}, in "
        f"place of {listed(served.features)}. Check the programs that call it by name."
    ]


def _judge(
    new: Model,
    served: Model,
    target: str,
    metric: Metric,
    on_new: Any,
    on_old: Any,
    rows_are_new: bool,
) -> Verdict:
    own_new, own_old = (losses.own_losses(m, target, metric) for m in (new, served))
    base_new, base_old = (losses.baseline_losses(m, target, metric) for m in (new, served))
    test = TTest(FALSE_ALARMS / len(new.targets), ROUNDING * np.nansum(base_old) / len(base_old))
    about = f" for {target!r}" if len(new.targets) > 1 else ""
    # A model that has seen other rows of a group has an edge that new groups will not give it.
    by_rows = new.held.groups is None and served.held.groups is None
    unseen = rows_are_new or (by_rows and losses.keeps_rows(served, target))
    read_new = _usable(on_new, len(own_new), unseen)
    read_old = _usable(on_old, len(own_old), by_rows and losses.keeps_rows(new, target))
    in_new, in_old = _groups(new), ~_groups(served)  # no number is in both
    anew = on_old.reweighting if on_old else 1  # where both have a row, its newer weight holds
    newer = Losses.of(own_new, read_new, in_new)
    older = Losses.of(anew * read_old, anew * own_old, in_old)
    fresh = on_new.fresh if on_new else np.ones(len(own_new), bool)
    on_fresh = Losses.of(own_new[fresh], on_new.losses[fresh], in_new[fresh]) if on_new else newer

    aged = Losses.unpaired(on_fresh.served, own_old, on_fresh.groups[1], in_old)
    changed = test.worse(aged, CLEARLY) and test.worse(on_fresh.reversed())
    own = Losses.unpaired(own_new[fresh], own_old, in_new[fresh], in_old)
    harmed = test.worse(own) and (not older.n_rows or test.worse(older))
    if harmed or changed:
        after, before = _shares(own_new[fresh], base_new[fresh]), _shares(own_old, base_old)
        shares = Losses.unpaired(after, before, in_new[fresh], in_old)
        skill, skill_before = 1 - shares.new.mean(), 1 - shares.served.mean()
        fell = TTest(test.level, 0).worse(shares)
        useless = skill <= 0 < skill_before and older.new.sum() >= TIE * older.served.sum()
        if (harmed and fell and skill < SKILL_KEPT * skill_before) or (changed and useless):
            reason = (
                f"It is clearly worse{about} than the version served before it: on its new rows, "
                f"held out, it removes {max(skill, 0):.0%} of a trivial baseline's loss, where "
                f"that version removed {skill_before:.0%}. Check the new rows and their targets."
            )
            return Verdict(False, reason, [reason], {target: _score(own, metric)})

    if changed:
        used, where = on_fresh, "new rows, which the served version no longer fits"
    else:
        once = ~on_old.held if on_new and on_old else slice(None)
        pooled = np.append(own_new, read_old[once]), np.append(read_new, own_old[once])
        used = Losses.of(*pooled, np.append(in_new, in_old[once]))
        where = "rows that neither was fitted to"
        if used.n_rows < min(ENOUGH_PAIRS, len(own_new) / 2):
            used, where = Losses.unpaired(own_new, own_old, in_new, in_old), "held-out rows of each"
        elif not test.worse(used, CLEARLY) and test.worse(older, CLEARLY):
            used = older  # noise in the newer rows hides the difference
    if not used.n_rows:
        return Verdict(True, "There are too few new rows to show a difference.")
    score = _score(used, metric)
    figures = (
        f"its {_NAMES[metric]} is {score['new']:.4g} against {score['served']:.4g}, "
        f"on {used.n_rows:,} {where}."
    )
    worse, clearly = test.worse(used), test.worse(used, CLEARLY)
    how = "clearly worse" if clearly else "worse" if worse else "no worse"
    reason = f"It is {how}{about} than the version served before it: {figures}"
    return Verdict(not worse, reason, [reason] * clearly, {target: score})


def _groups(model: Model) -> Ints:
    """Those of its sample. Without any, each row is one."""
    return np.arange(len(model.held.x)) if model.held.groups is None else model.held.groups


def _usable(scored: Scored | None, n_rows: int, sure: bool) -> Floats:
    """The losses, or NaN. Unless it is `sure` which rows were fitted, only those out of fold."""
    if scored is None:
        return np.full(n_rows, np.nan)
    return np.where(scored.held | sure, scored.losses, np.nan)


def _shares(found: Floats, baseline: Floats) -> Floats:
    """Values whose mean and standard error are those of the ratio of the two mean losses."""
    known = np.isfinite(found + baseline)
    unit = baseline[known].mean() or found[known].mean() or 1.0
    ratio = found[known].mean() / unit
    return ratio + (found - ratio * baseline) / unit


def _score(found: Losses, metric: Metric) -> dict[str, Any]:
    power = 0.5 if metric == "rmse" else 1
    new, served = (float(part.mean() ** power) for part in found[:2])
    return {"metric": metric, "rows": found.n_rows, "new": new, "served": served}
