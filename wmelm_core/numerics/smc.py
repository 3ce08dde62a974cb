"""Sequential Monte Carlo: samples from a posterior that may be sharp and have several modes.

Particles are drawn from the prior, and the likelihood is brought in by raising it to a power that
grows from 0 to 1. At each step the particles are resampled by their weights, and then moved by
Metropolis steps along the differences between other particles, which follow any ridge.
"""

from collections.abc import Callable

import numpy as np

from wmelm_core.run import Run
from wmelm_core.stored import Floats

KEPT = 0.5  # each step keeps this share of the effective sample size
MAX_STEPS = 60
POWERS = np.geomspace(1e-12, 1, 97)  # the increments of the power that are tried


def sample(
    log_likelihood: Callable[[Floats], Floats], shape: tuple[int, int], moves: int, run: Run
) -> Floats:
    """Particles of this shape, (count, dimensions), under a standard normal prior."""
    rng, (count, _) = run.rng, shape
    particles, power = rng.normal(size=shape), 0.0
    logs = log_likelihood(particles)
    for step in range(MAX_STEPS):
        steps = POWERS * (1 - power)
        weights = np.exp(steps[:, None] * (logs - logs.max()))
        enough = weights.sum(axis=1) ** 2 >= KEPT * count * (weights**2).sum(axis=1)
        chosen = -1 if run.expired or step == MAX_STEPS - 1 else max(enough.sum() - 1, 0)
        power += steps[chosen]
        total = weights[chosen].cumsum()
        drawn = np.searchsorted(total, (rng.random() + np.arange(count)) / count * total[-1])
        particles, logs = particles[drawn], logs[drawn]
        for _ in range(moves):
            proposed, log_ratio = _proposals(particles, rng)
            trial = log_likelihood(proposed)
            accepted = np.log(rng.random(count)) < log_ratio + power * (trial - logs)
            particles[accepted], logs[accepted] = proposed[accepted], trial[accepted]
        run.progress(power)
        if steps[chosen] == steps[-1]:
            break
    return particles[rng.permutation(count)]


def _proposals(particles: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """New places, and the log of the prior and proposal ratios for moving there.

    Most particles move along a random subset of the coordinates of a difference. The others draw
    one coordinate afresh from the prior, which lets them reach a mode that no particle is in.
    """
    count, size = particles.shape
    first, second = particles[rng.integers(count, size=(2, count))]
    moved = rng.random((count, size)) < rng.random((count, 1))
    lengths = (
        1.5 * 0.1 ** rng.random((count, 1)) / np.sqrt(1 + moved.sum(axis=1, keepdims=True) / 3)
    )
    fresh = rng.normal(size=(count, size))
    proposed = particles + moved * lengths * (first - second + 0.02 * fresh)
    log_ratio = (particles**2 - proposed**2).sum(axis=1) / 2
    redrawn, axes = np.arange(0, count, 4), rng.integers(size, size=-(-count // 4))
    redrawn = (redrawn + rng.integers(count)) % count
    proposed[redrawn], log_ratio[redrawn] = particles[redrawn], 0
    proposed[redrawn, axes] = fresh[redrawn, axes]
    return proposed, log_ratio
