"""From the scale on which a network was fitted to the target's own, and into the target's range."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wmelm_core.layers.exponential import MAX_EXPONENT, bounded_exp, exp_to_knee
from wmelm_core.stored import Floats, Stored, expect


@dataclass(frozen=True, eq=False)
class Link(Stored, kind="link"):
    """A prediction is factor·g(z), clipped to [low, high], where z is the network's sum.

    Without a `knee`, g(z) = z. With one, the network was fitted to log y, and g is exp up to the
    knee, the highest z in the network's box. From there it follows its tangent, so that nothing
    grows faster than a line. The `factor` makes the prediction a mean: exp(z) alone is a median.
    """

    low: float | None = None
    high: float | None = None
    knee: float | None = None
    factor: float = 1.0

    @property
    def is_log(self) -> bool:
        return self.knee is not None

    @property
    def is_identity(self) -> bool:
        return (self.low, self.high, self.knee, self.factor) == (None, None, None, 1)

    def predictions(self, z: Floats) -> Floats:
        """May write over `z`."""
        return self.clipped(self._unclipped(z))

    def slope(self, z: Floats) -> Floats:
        """The derivative of `predictions`, which is 0 where they are clipped."""
        y = self._unclipped(z)
        return np.where(self.clipped(y.copy()) == y, self.stretch(z), 0.0)

    def stretch(self, z: Floats) -> Floats | float:
        """The derivative of factor·g(z)."""
        return self.factor * (1.0 if self.knee is None else bounded_exp(np.minimum(z, self.knee)))

    def fitted(self, y: Floats) -> Floats:
        """Targets on the fitted scale. On a log scale, those not above zero lie far below all."""
        return y if self.knee is None else np.log(np.maximum(y, np.exp(-MAX_EXPONENT)))

    def centres(self, predictions: Floats) -> Floats:
        """The z that gives each prediction."""
        y = predictions if self.factor == 1 else predictions / self.factor
        if self.knee is None:
            return y
        top = np.exp(self.knee)
        return np.where(y > top, self.knee + y / top - 1, self.fitted(y))

    def interval(self, predictions: Floats, below: Floats, above: Floats) -> tuple[Floats, Floats]:
        """The ends that lie this far from the predictions on the fitted scale.

        Past the knee the upper end goes on growing exponentially, since the target may.
        """
        centres = self.centres(predictions)
        lower, upper = centres - below, centres + above
        if self.knee is not None:
            lower, upper = exp_to_knee(lower, self.knee), bounded_exp(upper)
        lower, upper = np.minimum(lower, predictions), np.maximum(upper, predictions)
        return self.clipped(lower), self.clipped(upper)

    def clipped(self, y: Floats) -> Floats:
        """In place."""
        if self.low is not None:
            np.maximum(y, self.low, out=y)
        if self.high is not None:
            np.minimum(y, self.high, out=y)
        return y

    def admitting(self, least: float, most: float, range_is_given: bool) -> Self:
        """The link once targets from `least` to `most` have been seen too."""
        link = self
        if self.knee is not None and most > np.exp(self.knee):
            link = replace(link, knee=float(np.log(most)))
        if not range_is_given and self.low is not None and least < self.low:
            link = replace(link, low=None)
        if not range_is_given and self.high is not None and most > self.high:
            link = replace(link, high=None)
        return link

    def check(self) -> None:
        known = [value for value in (self.low, self.high, self.knee) if value is not None]
        expect(np.array([self.factor, *known]), (None,))
        if self.factor <= 0:
            raise ValueError("the link's factor is not positive")

    def _unclipped(self, z: Floats) -> Floats:
        y = z if self.knee is None else exp_to_knee(z, self.knee)
        return y if self.factor == 1 else y * self.factor
