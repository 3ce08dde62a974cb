"""Several Gaussian processes through the same settings, each with its own hyperparameters.

Each warps the inputs and the target by asinh(v/s), which is a straight line for a large scale s
and a logarithm for a small one. With u and z the warped values, rescaled to the settings,

    z = trend(u) + f(u) + noise,    Cov(f) = σ_f²·k(|u − u′|/ℓ).

The trend is a cubic in each input and one sigmoid, whose coefficients have normal priors. On log
axes these are exact for power laws, exponentials, and Hill and Michaelis-Menten curves.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wmelm_core.numerics.compiled import kernel
from wmelm_core.numerics.elementary import exp
from wmelm_core.stored import Floats, Ints, Stored, expect

SQUARED_EXPONENTIAL, MATERN_5_2, MATERN_3_2 = range(3)
OVERHANG = 0.1  # u goes this far past the settings; a logarithm would soon run away
CONSTANT = 3.0  # the prior deviation of the trend's constant
ROUNDING = 1e-13  # the relative error of a covariance, which is added to the noise


@dataclass(frozen=True, eq=False)
class Processes(Stored, kind="processes"):
    """K processes. The settings `x`, (m, d), have mean targets `y` of total weights `w`.

    origin: (d,), where each input is zero in the user's units. The target is zero at y = 0.
    x_scales, y_scales: s for each input, (K, d), and for the target, (K,).
    lengths, orders: ℓ, (K, d), and which kernel k is, (K,).
    sizes: (K, 5), the prior deviations of f, of the cubic's three powers, and of the sigmoid.
    sigmoids: (K, 1 + d), the coefficients of 1 and u in the sigmoid's argument.
    hinged: (K,), 1 where the sigmoid is replaced by a rounded corner, √(1 + t²).
    noise: (K, 3 + d), a, t, p and c in a reading's deviation σ = exp(a + c·(u − ½))·|(y, t)|ᵖ.
    nuggets: (K,), the variance that the readings of one setting share, over σ².
    """

    x: Floats
    y: Floats
    w: Floats
    origin: Floats
    x_scales: Floats
    y_scales: Floats
    lengths: Floats
    orders: Ints
    sizes: Floats
    sigmoids: Floats
    hinged: Ints
    noise: Floats
    nuggets: Floats

    @cached_property
    def x_range(self) -> tuple[Floats, Floats]:
        """The least warped value of each input, and their span, each (K, 1, d)."""
        ends = np.array([self.x.min(axis=0), self.x.max(axis=0)]) - self.origin
        low, high = np.split(np.arcsinh(ends / self.x_scales[:, None]), 2, axis=1)
        return low, np.where(high > low, high - low, 1)

    def warped(self, x: Floats) -> Floats:
        """u, (K, n, d)."""
        low, span = self.x_range
        u = (np.arcsinh((x - self.origin) / self.x_scales[:, None]) - low) / span
        return u.clip(-OVERHANG, 1 + OVERHANG)

    @cached_property
    def u(self) -> Floats:
        return self.warped(self.x)

    def _sigmoid(self, u: Floats) -> Floats:
        t = self.sigmoids[:, :1] + np.einsum("knd,kd->kn", u, self.sigmoids[:, 1:])
        return np.where(self.hinged[:, None], np.sqrt(1 + t * t), np.tanh(t))

    @cached_property
    def sigmoid_range(self) -> tuple[Floats, Floats]:
        values = self._sigmoid(self.u)
        return values.mean(axis=1, keepdims=True), np.ptp(values, axis=1, keepdims=True) + 1e-9

    def points(self, u: Floats) -> Floats:
        """(K, 4d + 1, n): u/ℓ, and then the trend's features times their prior deviations."""
        middle, span = self.sigmoid_range
        sigmoid = (self._sigmoid(u) - middle) * (self.sizes[:, 4:] / span)
        t, size = 2 * u - 1, self.sizes.T[..., None, None]
        square = t * t
        cubic = t * size[1], square * size[2], square * t * size[3]
        parts = u / self.lengths[:, None], *cubic, sigmoid[..., None]
        return np.ascontiguousarray(np.concatenate(parts, axis=2).mT)

    @cached_property
    def centres(self) -> Floats:
        return self.points(self.u)

    @cached_property
    def z(self) -> tuple[Floats, Floats, Floats]:
        """z at the settings, (K, m), and the mean and deviation that were taken out, (K, 1)."""
        warped = np.arcsinh(self.y / self.y_scales[:, None])
        mean, spread = warped.mean(axis=1, keepdims=True), warped.std(axis=1, keepdims=True)
        return (warped - mean) / spread, mean, spread

    def unwarped(self, z: Floats) -> Floats:
        return self.y_scales[:, None] * np.sinh(self.z[1] + self.z[2] * z)

    def stretch(self, y: Floats) -> Floats:
        """dy/dz."""
        return self.z[2] * np.hypot(y, self.y_scales[:, None])

    def reading_variance(self, u: Floats, y: Floats) -> Floats:
        """σ², (K, n), for a reading of weight 1."""
        level, floor, power = self.noise[:, :3].T[..., None]
        tilt = np.einsum("knd,kd->kn", u - 0.5, self.noise[:, 3:])
        return np.exp(2 * (level + tilt) + power * np.log(y**2 + floor**2))

    @cached_property
    def setting_variance(self) -> Floats:
        """The noise variance of each setting's mean, (K, m)."""
        return self.reading_variance(self.u, self.y) * (1 / self.w + self.nuggets[:, None])

    @cached_property
    def factors(self) -> tuple[Floats, Floats]:
        """The Cholesky factors L of the covariances of z, (K, m, m), and L⁻¹z, (K, m)."""
        noise = self.setting_variance / self.stretch(self.y) ** 2
        return _factorise(self.centres, self.sizes, self.orders, noise, self.z[0].copy())

    def log_evidence(self) -> Floats:
        """(K,): the log density of the mean targets, with the warp's Jacobian."""
        lower, whitened = self.factors
        volumes = np.diagonal(lower, axis1=1, axis2=2) * self.stretch(self.y)
        return -(whitened**2 / 2 + np.log(volumes)).sum(axis=1)

    @cached_property
    def whiteners(self) -> np.ndarray:
        """L⁻¹."""
        return np.linalg.inv(self.factors[0])

    @cached_property
    def weights(self) -> np.ndarray:
        """α = L⁻ᵀL⁻¹z, (K, m)."""
        lower, whitened = self.factors
        return np.linalg.solve(lower.mT, whitened[..., None])[..., 0]

    def covariances(self, points: Floats) -> Floats:
        """Between the settings and these points, (K, m, n)."""
        return _covariances(self.centres, points, self.sizes, self.orders)

    def means(self, x: Floats) -> Floats:
        """Each process's prediction of y, (K, n)."""
        between = self.covariances(self.points(self.warped(x)))
        return self.unwarped((self.weights[:, None] @ between)[:, 0])

    def variances(self, x: Floats) -> tuple[Floats, Floats]:
        """The variance of the curve over all the processes, and of a new reading about it."""
        points = self.points(u := self.warped(x))
        between = self.covariances(points)
        means = self.unwarped((self.weights[:, None] @ between)[:, 0])
        prior = self.sizes[:, :1] ** 2 + CONSTANT**2 + (points[:, x.shape[1] :] ** 2).sum(axis=1)
        own = np.maximum(prior - ((self.whiteners @ between) ** 2).sum(axis=1), ROUNDING * prior)
        curve = (own * self.stretch(means) ** 2).mean(axis=0) + means.var(axis=0)
        return curve, (self.reading_variance(u, means) * (1 + self.nuggets[:, None])).mean(axis=0)

    def left_out(self) -> Floats:
        """(m,): the prediction of each setting from the others."""
        residuals = self.weights / (self.whiteners**2).sum(axis=1)
        z = self.z[0]
        guess = (z - residuals).clip(z.min() - 1, z.max() + 1)
        return self.unwarped(guess).mean(axis=0)

    def check(self, n_inputs: int) -> None:
        expect(self.y, (None,))
        expect(self.orders, (None,), np.int64)
        expect(self.hinged, self.orders.shape, np.int64)
        m, count, d = len(self.y), len(self.orders), n_inputs
        shapes = {
            **{"x": (m, d), "w": (m,), "origin": (d,), "x_scales": (count, d)},
            **{"y_scales": (count,), "lengths": (count, d), "sizes": (count, 5)},
            **{"sigmoids": (count, 1 + d), "noise": (count, 3 + d), "nuggets": (count,)},
        }
        for name, shape in shapes.items():
            expect(getattr(self, name), shape)
        if not (2 <= m <= 1000 and 1 <= count <= 100):
            raise ValueError("a Bayesian process needs 2 to 1,000 settings and 1 to 100 samples")


@kernel
def _row(at: Floats, points: Floats, size: float, order: int, out: Floats) -> None:
    """The covariance between one point and the first len(out) of `points`."""
    d = len(at) // 4
    out[:] = 0
    for axis in range(d):
        for i in range(len(out)):
            out[i] += (points[axis, i] - at[axis]) ** 2
    if order == SQUARED_EXPONENTIAL:
        for i in range(len(out)):
            out[i] = size**2 * exp(-min(out[i] / 2, 60.0)) + CONSTANT**2
    else:
        factor, third = (5.0, 1 / 3) if order == MATERN_5_2 else (3.0, 0.0)
        for i in range(len(out)):
            r = min(np.sqrt(factor * out[i]), 60.0)
            out[i] = size**2 * (1 + r + third * r * r) * exp(-r) + CONSTANT**2
    for feature in range(d, len(at)):
        for i in range(len(out)):
            out[i] += at[feature] * points[feature, i]


@kernel
def _covariances(centres: Floats, points: Floats, sizes: Floats, orders: Ints) -> Floats:
    out = np.empty((len(centres), centres.shape[2], points.shape[2]))
    for k in range(len(out)):
        for row in range(out.shape[1]):
            _row(centres[k, :, row], points[k], sizes[k, 0], orders[k], out[k, row])
    return out


@kernel
def _factorise(
    centres: Floats, sizes: Floats, orders: Ints, noise: Floats, z: Floats
) -> tuple[Floats, Floats]:
    """Each covariance is built and factorised a row at a time. `z` is overwritten by L⁻¹z."""
    count, m = noise.shape
    lower = np.zeros((count, m, m))
    for k in range(count):
        for i in range(m):
            row = lower[k, i, : i + 1]
            _row(centres[k, :, i], centres[k], sizes[k, 0], orders[k], row)
            floor = noise[k, i] + ROUNDING * row[i]
            for j in range(i + 1):
                earlier, rest = lower[k, j], row[j]
                for column in range(j):
                    rest -= row[column] * earlier[column]
                row[j] = rest / earlier[j] if j < i else np.sqrt(max(rest, 0.0) + floor)
            for j in range(i):
                z[k, i] -= row[j] * z[k, j]
            z[k, i] /= row[i]
    return lower, z
