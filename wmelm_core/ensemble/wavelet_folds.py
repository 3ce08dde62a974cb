"""Wavelets as a candidate: grown without each of a few folds, refitted to all rows, and averaged.

They come in two forms. `WITH_PROCESS` leaves a smooth background for a Gaussian process to fit,
and `ALONE` goes on growing until only noise is left.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple, Self

import numpy as np

from wmelm_core.ensemble.candidates import from_residuals
from wmelm_core.ensemble.fold_weights import NoiseWeights
from wmelm_core.learners.gaussian_process.multiscale.kernel import MultiscaleKernel
from wmelm_core.learners.gaussian_process.multiscale.likelihood import fit_kernel
from wmelm_core.learners.gaussian_process.solvers import Solver, held_out_residuals, solver_for
from wmelm_core.learners.wavelets.growing import Grower, WaveletFit, refit
from wmelm_core.learners.wavelets.network import WaveletNetwork
from wmelm_core.learners.wavelets.starts import trend, trend_with_jumps
from wmelm_core.numerics.compiled import in_threads
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation
from wmelm_core.validation.folds import has_few_groups

WITH_PROCESS, ALONE = True, False
GROWING_ROWS = 6000  # more would find little else, and slowly
BUDGET = 9000  # rows times inputs times folds, so that a large table uses fewer folds
ROUGH_ROUNDS = 6  # of growth at most, where the background is a rough field
# Two fits this close, in noise variances for each coefficient, gain nothing from further ones.
SAME_FIT = 0.3
# The fits are weighted by exp(−score / this). The likelihood would have 2, but errors cancel.
TEMPERATURE = 30
MIN_SHARE = 0.08  # a fit with a smaller share of the average is not worth its nodes


class FoldFit(NamedTuple):
    """One form of the wavelets: grown without a fold, and then refitted to all the rows."""

    without_fold: WaveletFit
    refitted: WaveletFit


@dataclass(frozen=True)
class WaveletFolds:
    """`rows` are those of `cv`, warped by `kernel` and weighted by their noise.

    Each fold's wavelets grow on its own weights in `by_fold`, from its own `jumps` if there are
    any. So its held-out rows neither weigh nor seed them.
    """

    cv: CrossValidation
    rows: Rows
    wavelet: str
    by_fold: list[Floats]
    jumps: list[Floats]
    kernel: MultiscaleKernel
    process: Solver
    seeds: Ints

    @classmethod
    def of(
        cls, cv: CrossValidation, rows: Rows, wavelet: str, jumps: list[Floats],
        kernel: MultiscaleKernel, process: Solver, rng: np.random.Generator,
    ) -> Self:  # fmt: skip
        seeds = rng.integers(2**62, size=len(cv.folds))
        return cls(cv, rows, wavelet, [rows.w] * len(cv.folds), jumps, kernel, process, seeds)

    def weighted(self, weights: NoiseWeights) -> Self:
        rows = replace(self.rows, w=self.cv.w * weights.final)
        return replace(self, rows=rows, by_fold=[self.cv.w * own for own in weights.by_fold])

    def grower(self, fold: int, run: Run) -> Grower:
        rng = np.random.default_rng(self.seeds[fold])
        seen = rng.permutation(np.delete(np.arange(len(self.rows)), self.cv.folds[fold]))
        rows = replace(self.rows, w=self.by_fold[fold])
        return Grower(rows.take(seen[:GROWING_ROWS]), self.wavelet, replace(run, rng=rng))

    def rounds_with_background(self, fold: int, grower: Grower) -> Iterator[WaveletFit]:
        start = trend_with_jumps(self.jumps[fold]) if self.jumps else trend(self.rows.x.shape[1])
        for done, fit in enumerate(grower.rounds(start, background=True)):
            yield fit
            if leaves_rough_field(fit) and done >= ROUGH_ROUNDS:
                return

    def residuals(self, fit: WaveletFit) -> Floats:
        return self.rows.y - fit.network.at(self.rows.x)

    def history(self, rounds: Sequence[WaveletFit]) -> list[tuple[int, float]]:
        """The number of nodes after each round, and their RMSE on the first fold."""
        held = self.rows.take(self.cv.folds[0])
        errors = (np.mean((held.y - fit.network.at(held.x)) ** 2) ** 0.5 for fit in rounds)
        return [(len(fit.network), error) for fit, error in zip(rounds, errors, strict=True)]

    def refitted(self, fold: int, forms: dict[bool, WaveletFit], run: Run) -> list[FoldFit]:
        fits = []
        for form, fit in forms.items():
            seeded = replace(run, rng=np.random.default_rng(self.seeds[fold]))
            fits.append(FoldFit(fit, refit(self.rows, fit.network, form, seeded)))
        return fits

    def candidates(
        self, forms: list[bool], first: list[FoldFit], run: Run
    ) -> tuple[CrossValidation, list[Candidate]]:
        """The folds that were used, and a candidate for each form.

        `first` holds the fits without the first fold, if they have been made already.
        """
        n_folds = min(max(BUDGET // self.rows.x.size, 2), len(self.cv.folds))
        every_fold = has_few_groups(self.rows)
        n_folds = len(self.cv.folds) if every_fold else n_folds

        def grow(fold: int) -> list[FoldFit]:
            if fold == 0 and first:
                return first
            stage = run.stage(0.8 * fold / n_folds, 0.8 * (fold + 1) / n_folds)
            grower = self.grower(fold, stage)
            *_, fit = self.rounds_with_background(fold, grower)
            grown = {f: fit if f else grower.without_background(fit)[-1] for f in forms}
            return self.refitted(fold, grown, stage)

        fits = in_threads(grow, range(min(n_folds, 2)))
        wanted = n_folds > 2 and (every_fold or not all(map(_same, *fits)))
        if wanted and not run.expired:
            fits += in_threads(grow, range(2, n_folds))
        cv = replace(self.cv, folds=self.cv.folds[: len(fits)])
        by_form = zip(forms, zip(*fits, strict=True), strict=True)
        found = [self._candidate(cv, *each, run.stage(0.8, 1)) for each in by_form]
        return cv, [each for each in found if each is not None]

    def _candidate(
        self, cv: CrossValidation, form: bool, fits: Sequence[FoldFit], run: Run
    ) -> Candidate | None:
        residuals = np.column_stack([self.residuals(fit.without_fold) for fit in fits])
        network, kernel = _average([fit.refitted for fit in fits]), self.kernel
        first = fits[0].refitted
        noise = first.noise_model.noise
        layers = [kernel.within(network.layer(noise=noise))]
        rest = replace(cv.rows, y=self.rows.y - network.at(self.rows.x), w=self.rows.w)
        if form is ALONE:
            if self.rows.on_lines and self._worse_on_lines(rest.y, first):
                return None
            noise *= np.mean(1 / self.rows.w) ** 0.5
            return from_residuals("wavelets", cv, residuals, noise, lambda: layers)
        second = fit_kernel(rest, run, kernel)
        process = solver_for(second, rest.x, rest.w)
        if self.rows.on_lines and self._worse_on_lines(
            process.residuals(rest.y[:, None])[:, 0], first
        ):
            return None
        return from_residuals(
            "wavelets and gaussian process",
            cv,
            held_out_residuals(process, residuals, rest.groups, run.stage(0, 0), cv.held_out),
            second.noise,
            lambda: layers + process.layers(rest.y, run.stage(1, 1)),
        )

    def _worse_on_lines(self, residuals: Floats, fit: WaveletFit) -> bool:
        """Users ask about the lines too, where the wavelets must not lose to the first process.

        The wavelets have seen these rows and the process has not, so Akaike's factor applies.
        """
        rival, w = self.process.residuals(self.rows.y[:, None])[:, 0], self.cv.w
        return bool(np.exp(2 * fit.network.n_coefs / len(w)) * (w @ residuals**2) > w @ rival**2)


def leaves_rough_field(fit: WaveletFit) -> bool:
    """Whether the background has detail down to the rows. A curve's tiles are too short to tell."""
    return fit.noise_model.rough and fit.network.d > 1


def _same(first: FoldFit, second: FoldFit) -> bool:
    apart = np.sum((first.refitted.whitened() - second.refitted.whitened()) ** 2)
    return bool(apart < SAME_FIT * first.refitted.network.n_coefs)


def _average(fits: Sequence[WaveletFit]) -> WaveletNetwork:
    """The mean of networks that were fitted to the same rows, leaning to the better ones."""
    scores = np.array([fit.score for fit in fits])
    shares = np.exp((scores.min() - scores) / TEMPERATURE)
    shares *= shares >= MIN_SHARE * shares.sum()
    kept = [(fit.network, s / shares.sum()) for fit, s in zip(fits, shares, strict=True) if s]
    return reduce(add, (replace(net, weights=share * net.weights) for net, share in kept))
