"""Nodes grown several times over, each time without one fold of the rows.

That gives honest errors for the fold. Each run is then refitted to all the rows, and the runs are
averaged. The first run is a pilot: it tells whether nodes are worth growing, and whether what they
leave is noise or a texture for whole levels. If the second finds the same network, the others
only refit it to their own rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from wmelm_core.ensemble.blending import FOLDS, Part, averaged
from wmelm_core.layers.base import Layer
from wmelm_core.learners.gaussian_process.multiscale.likelihood import fit_kernel
from wmelm_core.learners.gaussian_process.solvers import Solver, solver_for
from wmelm_core.learners.wavelets.growing import Grower, WaveletFit, refit
from wmelm_core.learners.wavelets.network import WaveletNetwork
from wmelm_core.learners.wavelets.probing import Probes
from wmelm_core.numerics.compiled import in_threads
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.stored import Floats, Ints

GROWING_ROWS = 6000  # more would find little else, and slowly
RUN_ROWS = 9000  # rows times inputs, over all the runs; a large table has fewer runs
CHEAP = 1000  # rows below which both forms are tried, whatever the pilot says
TRIAL_ROUNDS, ROUGH_ROUNDS = 3, 6  # on a rough field, nodes must help by the one; the other is all
ALIKE = 0.3  # runs this close, in noise variances for each coefficient, gain nothing from more
TEXTURE = 15  # the score by which a background must beat more nodes
HOPELESS = 0.12  # plain nodes whose penalised squared error is this much worse are of no use
BEATEN = 1.25  # nor is a pilot with this many times its rival's held-out squared error
TEXTURED, PLAIN = True, False  # the forms: nodes with whole levels on what they leave, or alone
Stages = dict[bool, WaveletFit]


@dataclass(frozen=True)
class Pilot:
    """The first run on its own rows and on all of `data`, and what it leaves of each row."""

    grown: Stages
    refitted: Stages
    data: Rows
    left: Floats
    history: list[tuple[int, float]]


@dataclass(frozen=True)
class Runs:
    """What the runs share. `data` is warped, and weighted by its noise; `alone` is its levels."""

    data: Rows
    fold: Ints
    wavelet: str
    start: WaveletNetwork
    alone: Solver
    probes: Probes
    seeds: Ints

    def pilot(self, rival: Floats, run: Run) -> Pilot | None:
        """None if nodes are no match for a fit whose held-out errors are `rival`."""
        grower, rounds = self._grower(0, run), list[WaveletFit]()
        for grown in self._with_background(grower):
            rounds.append(grown)
            if len(rounds) > TRIAL_ROUNDS and self._futile(grown, rival):
                return None
        plain = [] if _rough(grown) else grower.without_background(grown)
        if plain and len(self.data) < CHEAP:
            stages = {TEXTURED: grown, PLAIN: plain[-1]}
        elif plain and plain[-1].score < grown.score + TEXTURE and self._matches(plain[-1], rival):
            stages = {PLAIN: plain[-1]}
        elif self._futile(grown, rival):
            return None
        else:
            stages, plain = {TEXTURED: grown}, []

        rounds += plain
        held = self.data.take(self.fold == 0)
        errors = (np.mean((held.y - each.network.at(held.x)) ** 2) ** 0.5 for each in rounds)
        history = [(len(each.network), error) for each, error in zip(rounds, errors, strict=True)]
        refitted = {form: self._refit(0, each.network, form, run) for form, each in stages.items()}
        left = next(iter(refitted.values())).whitened()
        return Pilot(stages, refitted, self.data, left, history)

    def parts(self, pilot: Pilot, run: Run) -> list[Part]:
        n_runs = int(np.clip(RUN_ROWS // self.data.x.size, 2, FOLDS))

        def member(k: int) -> tuple[Stages, Stages]:
            if k == 0 and np.array_equal(pilot.data.w, self.data.w):
                return pilot.grown, pilot.refitted
            return self._run(
                k, list(pilot.grown), run.stage(0.8 * k / n_runs, 0.8 * (k + 1) / n_runs)
            )

        def borrowed(k: int) -> Stages:
            grower = self._grower(k, run.stage(0.8, 0.8))
            return {form: next(grower.rounds(g.network, form)) for form, g in own[k % 2].items()}

        own, refitted = map(list, zip(*in_threads(member, range(2)), strict=True))
        if all(self._alike(refitted[0][form], refitted[1][form]) for form in pilot.grown):
            own += in_threads(borrowed, range(2, n_runs))
        elif not run.expired:
            more = in_threads(member, range(2, n_runs))
            own, refitted = own + [each[0] for each in more], refitted + [each[1] for each in more]
        return [
            self._part(form, [each[form] for each in own], [each[form] for each in refitted], run)
            for form in pilot.grown
        ]

    def _run(self, k: int, forms: list[bool], run: Run) -> tuple[Stages, Stages]:
        """Each form without fold k, and then refitted to all the rows."""
        grower = self._grower(k, run)
        *_, grown = self._with_background(grower)
        own = {
            form: grown if form is TEXTURED else grower.without_background(grown)[-1]
            for form in forms
        }
        return own, {form: self._refit(k, own[form].network, form, run) for form in forms}

    def _alike(self, first: WaveletFit, second: WaveletFit) -> bool:
        """Whether two runs differ by little beside the error that noise puts in either."""
        apart = np.sum((first.whitened() - second.whitened()) ** 2)
        return bool(apart < ALIKE * first.network.n_coefs)

    def _part(
        self, form: bool, own: list[WaveletFit], refitted: list[WaveletFit], run: Run
    ) -> Part:
        data, x, kernel, run = self.data, self.alone.x, self.alone.kernel, run.stage(0.8, 1)
        errors = np.column_stack([data.y - each.finished.at(data.x) for each in own])
        network = averaged(refitted)
        noise = refitted[0].noise_model.noise

        def nodes(share: float) -> list[Layer]:
            return [kernel.within(network.layer(share, noise))]

        if form is PLAIN:
            return Part(errors, noise * np.mean(1 / data.w) ** 0.5, nodes)
        rest = data.y - network.at(data.x)
        after = solver_for(fit_kernel(Rows(x, rest, data.w), run, kernel), x, data.w)
        return Part(
            after.residuals(errors),
            after.kernel.noise,
            lambda share: nodes(share) + after.layers(share * rest, run.stage(1, 1)),
        )

    def _grower(self, k: int, run: Run) -> Grower:
        rng = np.random.default_rng(self.seeds[k])
        rows = rng.permutation(np.flatnonzero(self.fold != k))[:GROWING_ROWS]
        return Grower(self.data.take(rows), self.wavelet, replace(run, rng=rng))

    def _with_background(self, grower: Grower) -> Iterator[WaveletFit]:
        for done, grown in enumerate(grower.rounds(self.start, background=True)):
            yield grown
            if _rough(grown) and done >= ROUGH_ROUNDS:
                return

    def _refit(self, k: int, network: WaveletNetwork, background: bool, run: Run) -> WaveletFit:
        run = replace(run, rng=np.random.default_rng(self.seeds[k]))
        return refit(self.data, network, background, self.probes, run)

    def _matches(self, grown: WaveletFit, rival: Floats) -> bool:
        """Whether the pilot's squared error and cost are near the rival's, on its own rows."""
        errors, w = self.data.y - grown.finished.at(self.data.x), self.data.w * (self.fold != 0)
        cost = grown.network.cost / len(grown.order)
        return bool(w @ errors**2 < np.exp(HOPELESS - cost) * (w @ rival**2))

    def _futile(self, grown: WaveletFit, rival: Floats) -> bool:
        """Whether the pilot, with whole levels on what it leaves, loses on the held-out rows.

        On a rough field any loss counts; elsewhere only a clear one, since nodes may catch up.
        """
        if self.start.d == 1 or self.alone.kernel.smooth:
            return False
        errors = self.alone.residuals((self.data.y - grown.finished.at(self.data.x))[:, None])[:, 0]
        w = self.data.w * (self.fold == 0)
        if _rough(grown):
            return bool(w**0.5 @ np.abs(errors) > w**0.5 @ np.abs(rival))
        return bool(w @ errors**2 > BEATEN * (w @ rival**2))


def _rough(grown: WaveletFit) -> bool:
    """Whether the background has detail down to the rows. A curve's tiles are too short to tell."""
    return grown.noise_model.rough and grown.network.d > 1
