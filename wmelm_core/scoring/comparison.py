"""Whether a new version of a model does as well as the served one, on rows neither was fitted to.

There are two sets of such rows: the new version's out-of-fold sample, and the served version's
(see losses.py). Each favours the model that did not give it, since out-of-fold predictions come
from fewer rows, so they are pooled. But if the data has changed, each model wins on its own rows.
Then the newer rows decide, unless the new version explains far less of them than the served one
did of its own: that is what wrong labels look like.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from wmelm_core.model.model import Model
from wmelm_core.preprocessing.columns.names import listed, match_columns
from wmelm_core.scoring import losses
from wmelm_core.scoring.losses import Metric, Scored
from wmelm_core.stored import Floats

FALSE_ALARMS = 0.025  # the one-sided level of each test, shared among the targets
TIE, CLEARLY = 1.02, 1.21  # ratios of the mean losses: 1% and 10% in RMSE
DOUBLE = 2.0  # this ratio needs only one standard error, as when a few rows hold all the loss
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


class _Losses(NamedTuple):
    """Two models' losses, on the same rows if they are `paired`."""

    new: Floats
    served: Floats
    paired: bool

    @classmethod
    def of(cls, new: Floats, served: Floats, *, paired: bool = True) -> Self:
        if paired:
            known = np.isfinite(new + served)
            return cls(new[known], served[known], True)
        return cls(new[np.isfinite(new)], served[np.isfinite(served)], False)

    @property
    def n_rows(self) -> int:
        return min(len(self.new), len(self.served))

    def reversed(self) -> "_Losses":
        return _Losses(self.served, self.new, self.paired)


@dataclass(frozen=True)
class _Test:
    """A one-sided t test at this `level`, which ignores differences below `floor`."""

    level: float
    floor: float

    def worse(self, found: _Losses, ratio: float = TIE) -> bool:
        """Whether the first mean loss is over `ratio` times the second, and not by chance."""
        if found.n_rows < 3:
            return False
        new, served = found.new.mean(), found.served.mean()
        if new <= ratio * served + self.floor:
            return False
        parts = [found.new - found.served] if found.paired else [found.new, found.served]
        unit = new  # so that the squares of large losses do not overflow
        error = unit * np.sqrt(sum((part / unit).var(ddof=1) / len(part) for part in parts))
        needed = 1 if new > DOUBLE * served else stdtrit(found.n_rows - 1, 1 - self.level)
        return bool(new - served > needed * error)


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
    test = _Test(FALSE_ALARMS / len(new.targets), ROUNDING * np.nansum(base_old) / len(base_old))
    about = f" for {target!r}" if len(new.targets) > 1 else ""
    read_new = _usable(on_new, len(own_new), rows_are_new or losses.keeps_rows(served, target))
    read_old = _usable(on_old, len(own_old), losses.keeps_rows(new, target))
    newer, older = _Losses.of(own_new, read_new), _Losses.of(read_old, own_old)
    fresh = on_new.fresh if on_new else np.ones(len(own_new), bool)
    on_fresh = _Losses.of(own_new[fresh], on_new.losses[fresh]) if on_new else newer

    stale = test.worse(_Losses.of(on_fresh.served, own_old, paired=False), CLEARLY)
    changed = stale and test.worse(on_fresh.reversed())
    own = _Losses.of(own_new[fresh], own_old, paired=False)
    harmed = test.worse(own) and (not older.n_rows or test.worse(older))
    if harmed or changed:
        after, before = _shares(own_new[fresh], base_new[fresh]), _shares(own_old, base_old)
        skill, skill_before = 1 - after.mean(), 1 - before.mean()
        fell = _Test(test.level, 0).worse(_Losses(after, before, False))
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
        used = _Losses.of(np.append(own_new, read_old[once]), np.append(read_new, own_old[once]))
        where = "rows that neither was fitted to"
        if used.n_rows < min(ENOUGH_PAIRS, len(own_new) / 2):
            used, where = _Losses.of(own_new, own_old, paired=False), "held-out rows of each"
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


def _usable(scored: Scored | None, n_rows: int, sure: bool) -> Floats:
    """The losses, or NaN. Unless it is `sure` which rows were fitted, only those out of fold."""
    if scored is None:
        return np.full(n_rows, np.nan)
    return np.where(scored.held | sure, scored.losses, np.nan)


def _shares(found: Floats, baseline: Floats) -> Floats:
    """Values whose mean and standard error are those of the ratio of the two mean losses."""
    found, baseline, _ = _Losses.of(found, baseline)
    unit = baseline.mean() or found.mean() or 1.0
    ratio = found.mean() / unit
    return ratio + (found - ratio * baseline) / unit


def _score(found: _Losses, metric: Metric) -> dict[str, Any]:
    power = 0.5 if metric == "rmse" else 1
    new, served = (float(part.mean() ** power) for part in found[:2])
    return {"metric": metric, "rows": found.n_rows, "new": new, "served": served}
