"""One series, as an average of structural models on the plain and the logarithmic scale."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from wmelm_core.forecasting import proposing
from wmelm_core.forecasting.backtest import Backtest
from wmelm_core.forecasting.layout import Layout
from wmelm_core.forecasting.series import Series, mixed
from wmelm_core.forecasting.structural import Member, Structure
from wmelm_core.forecasting.timeline import Timeline
from wmelm_core.preprocessing.calendar import YEAR
from wmelm_core.preprocessing.columns.timestamps import DAY
from wmelm_core.rows import Rows
from wmelm_core.stored import Floats

PREFERENCE = 3  # a model's weight falls as this power of its backtest's squared error
LEAST_LOG = 0.1  # of the mean: the target is shifted up to this before its logarithm is taken
BOTH_SCALES = 2e7  # rows times terms squared; a larger model is fitted on the better scale only
# A residual is far out beyond both of these multiples of the sizes' 90% and 98% quantiles.
FAR_OUT = {0.9: 2.5, 0.98: 1.5}
OUTLIER_WEIGHT = 0.01  # a row with less counts as left out


class Scale(NamedTuple):
    """z = (y − centre) / spread, or the same of log(y + shift)."""

    log: bool
    shift: float
    centre: float
    spread: float

    @classmethod
    def of(cls, y: Floats, log: bool) -> Self:
        shift = max(LEAST_LOG * y.mean() - y.min(), 0.0) * log
        values = np.log(y + shift) if log else y
        return cls(log, float(shift), float(values.mean()), float(values.std()) or 1.0)

    def standardised(self, y: Floats) -> Floats:
        return ((np.log(y + self.shift) if self.log else y) - self.centre) / self.spread

    def restored(self, z: Floats) -> Floats:
        values = self.centre + self.spread * z
        return mixed(values, values, self.log, self.shift)


@dataclass(frozen=True)
class SeriesFit:
    """`parts` are the weights of the models that were averaged, and `used` the kinds of terms.

    `swings` is what is left of y after terms of fixed weights and a level that moves only slowly.
    """

    series: Series
    backtest: Backtest
    outliers: np.ndarray
    parts: dict[str, float]
    used: list[str]
    swings: Floats


def fit_series(rows: Rows, layout: Layout, keep_outliers: bool) -> SeriesFit:
    """`rows` are in order of time."""
    line, y, w = layout.timeline(rows.x), rows.y, rows.w / rows.w.mean()
    scales = [Scale.of(y, log=False)] + (
        [Scale.of(y, log=True)] if y.min() >= 0 < np.ptp(y) else []
    )
    first = _first_structure(line, replace(rows, y=scales[0].standardised(y), w=w), layout)
    h, proposal = first.h, first.proposal
    structures = [first]
    structures += [Structure.of(line, s.standardised(y), first.w, h, proposal) for s in scales[1:]]
    # A row is an outlier only if it is one on each scale.
    trust = np.ones(len(y)) if keep_outliers else np.max([_trust(s, w) for s in structures], axis=0)
    pairs = [(a, b.reweighted(w * trust)) for a, b in zip(scales, structures, strict=True)]
    if len(y) * np.count_nonzero(first.prior.variances) ** 2 > BOTH_SCALES:
        pairs = [min(pairs, key=lambda p: w @ abs(p[0].restored(p[1].y - p[1].residuals) - y))]

    kept = np.any([structure.prior.variances > 0 for _, structure in pairs], axis=0)
    proposal, outliers = proposal.take(kept), trust < OUTLIER_WEIGHT
    members = {
        (scale, trend): member
        for scale, structure in pairs
        for trend, member in structure.members().items()
    }
    w, shift = w * ~outliers, scales[-1].shift
    tests = np.array([scale.restored(member.tested) for (scale, _), member in members.items()])
    final, then = _shares(line, y, w, tests)
    shares = dict(zip(members, final, strict=True))
    log_share = float(sum(share for (scale, _), share in shares.items() if scale.log))
    plain, log = (_averaged(members, shares, pairs[end][0], y, w) for end in (0, -1))
    left_out = mixed(plain.left_out, log.left_out, log_share, shift)
    backtest = Backtest(line, y, w, left_out, (then * tests).sum(axis=0))
    growth = (1 - log_share) * plain.growth + log_share * log.growth
    grid, first_at = np.unique(line.grid, return_index=True)
    series = Series(
        proposal.terms,
        line.times[-1] + line.step * grid,
        np.array([plain.level[first_at], log.level[first_at]]),
        line.times[-1] + line.step * line.grid[line.knots],
        np.ascontiguousarray(np.stack([plain.weights, log.weights], axis=1)[:, :, kept]),
        log_share,
        shift,
        line.step,
        backtest.errors(growth, (1 - log_share) * plain.noise + log_share * log.noise),
    )
    parts = {f"{trend} trend{' of log y' * s.log}": float(v) for (s, trend), v in shares.items()}
    window = 1 + 2 * round(len(y) * line.horizon / line.span)
    rest = scales[0].spread * np.where(outliers, np.median(first.rest), first.rest)
    swings = rest - uniform_filter1d(rest, window, mode="reflect")
    return SeriesFit(series, backtest, outliers, parts, list(dict.fromkeys(proposal.names)), swings)


def _first_structure(line: Timeline, rows: Rows, layout: Layout) -> Structure:
    """With jumps and special days among its terms, and less weight on likely outliers."""
    proposal = proposing.propose(line.times, line.step, rows.x, layout)
    first = Structure.of(line, rows.y, rows.w, proposal.terms(line.times, rows.x), proposal)
    if len(ends := proposing.jumps(line.times, first.rest)):
        proposal = proposal.with_jumps(layout.column, ends)
        first = Structure.of(line, rows.y, rows.w, proposal.terms(line.times, rows.x), proposal)
    first = first.reweighted(rows.w * (trust := _trust(first, rows.w)))
    if not layout.zone or line.step > 1.5 * DAY or np.ptp(line.times) < YEAR / 4:
        return first
    if not len(
        days := proposing.special_days(layout.zone.local(line.times), first.residuals, trust)
    ):
        return first
    proposal = proposal.with_days(days)
    h = proposal.terms(line.times, rows.x)
    w = np.where(h[:, proposal.names == proposing.SPECIAL_DAYS].any(axis=1), rows.w, first.w)
    return Structure.given(line, rows.y, w, h, proposal, first.dynamics)


def _trust(structure: Structure, w: Floats) -> Floats:
    """Below 1 for a row that lies far from its neighbours. Rows beside a jump do not."""
    residuals = structure.residuals * np.sqrt(w)
    sizes = np.minimum(abs(residuals), abs(residuals - median_filter(residuals, 5, mode="mirror")))
    quantiles = np.quantile(abs(residuals), list(FAR_OUT), method="lower")
    limit = (quantiles * list(FAR_OUT.values())).max() + 1e-9
    return np.maximum(sizes / limit, 1) ** -4.0 + 1e-12


def _shares(line: Timeline, y: Floats, w: Floats, tests: Floats) -> tuple[Floats, Floats]:
    """The models' weights, from their predictions `tests`, (models, trials); and for each trial
    those that the rows outside its own forecast would give."""
    origin, row, _ = line.trials
    squares = w[row] * line.usual * (y[row] - tests) ** 2
    by_row = np.array([np.bincount(row, each, len(y)) for each in squares])
    sums, ends = by_row.cumsum(axis=1), line.steps[line.origins] + line.horizon
    own = sums[:, line.steps.searchsorted(ends, "right") - 1] - sums[:, line.origins]
    losses = np.column_stack([sums[:, -1:] - own, sums[:, -1]]) + 1e-300
    shares = (losses.min(axis=0) / losses) ** PREFERENCE + 1e-100
    shares /= shares.sum(axis=0)
    return shares[:, -1], shares[:, origin]


def _averaged(
    members: dict[tuple[Scale, str], Member],
    shares: dict[tuple[Scale, str], float],
    scale: Scale,
    y: Floats,
    w: Floats,
) -> Member:
    """The members on one scale as one, in the units of y or of its logarithm."""
    own = [key for key in members if key[0] == scale]
    parts = np.array([shares[key] for key in own])
    fields = zip(*(members[key] for key in own), strict=True)
    means: list[Floats] = [np.average(values, axis=0, weights=parts) for values in fields]
    level, weights, left_out, tested, growth, noise = means
    centre, spread = scale.centre, scale.spread
    if scale.log:  # exp alone would give the median, and the mean is wanted
        wanted, found = (float(w @ (v + scale.shift)) for v in (y, scale.restored(left_out)))
        centre += float(np.log(wanted / found))
    level, left_out, tested = (
        centre + spread * level,
        centre + spread * left_out,
        centre + spread * tested,
    )
    return Member(level, spread * weights, left_out, tested, growth, float(noise))
