"""Stacking: a weighted sum of candidates, chosen by what they predicted for held-out rows.

The blend's own held-out predictions are cross-fitted: each block of rows is predicted under the
weights that the other blocks would choose.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from wmelm_core.ensemble.shrinkage import linear_share
from wmelm_core.ensemble.weights import least_squares, logistic
from wmelm_core.layers.linear import Linear
from wmelm_core.learners.fit import Fit
from wmelm_core.learners.linear import NAME as LINEAR
from wmelm_core.stored import Floats
from wmelm_core.validation.candidate import Candidate
from wmelm_core.validation.cross_validation import CrossValidation

# The precision of the weights' sum about 1, which few rows cannot settle; and of an average's.
SUM_PRIOR, AVERAGE_SUM_PRIOR = 400.0, 1e6
MIN_GAIN = 0.002  # the share of the loss that a candidate with nodes must save
MIN_SHARE = 0.05  # of an average; a smaller one is not worth its nodes
CHANCE = 3.0  # the χ² that the best of several useless candidates often reaches
# In an average, a row's variance is taken to be σ² plus this many times that among the candidates,
DISAGREEMENT = 2.0
MAX_FOLD_VARIANCE = 0.25  # and the variance among its fold models counts up to this times σ².

ALL = slice(None)


@dataclass(frozen=True)
class Blender:
    """`precision`, if given, weighs each held-out row, and makes the blend a weighted average."""

    cv: CrossValidation
    candidates: Sequence[Candidate]
    precision: Floats | None = None

    @classmethod
    def averaging(cls, cv: CrossValidation, candidates: Sequence[Candidate], w: Floats) -> Self:
        """For curves and surfaces, where the few rows that fall on a jump must not decide.

        Such rows are known by the candidates' disagreement there, not by their residuals, which
        would bias the blend under skewed noise. `w` has a further weight for every row.
        """
        held, w = cv.held_out, w[cv.held_out]
        plain = cls(cv, candidates, w)
        losses, total = w * cv.losses(plain.predicted(plain.weights())), w * cv.held_targets[1]
        noise = np.quantile(losses, 0.68) + 1e-30
        disagreement = np.var([each.out_of_fold[:, 0] for each in candidates], axis=0)
        robust = 1 / (1 + DISAGREEMENT * total * disagreement / noise)

        def with_fold_variance(candidate: Candidate) -> Candidate:
            among = np.var([fold[held, 0] for fold in candidate.outputs] or [0 * w], axis=0)
            capped = np.minimum(
                total * robust * among, MAX_FOLD_VARIANCE * np.mean(robust * losses)
            )
            return replace(candidate, fold_variance=capped.sum() / (total @ robust))

        return cls(cv, list(map(with_fold_variance, candidates)), w * robust)

    def weights(self, rows: Any = ALL, among: Any = ALL) -> Floats:
        """The best weights on these held-out rows, with 0 for candidates that are not `among`."""
        chosen, weights = np.arange(len(self.candidates))[among], np.zeros(len(self.candidates))
        candidates = [self.candidates[index] for index in chosen]
        targets, w = (each[..., rows] for each in self.cv.held_targets)
        values = np.array([each.out_of_fold[rows].T for each in candidates])
        if self.cv.has_classes:
            weights[chosen] = logistic(values, targets, w, self.cv.intercept[:, None])
            return weights
        # Predictions across a doubled gap sag towards the mean, which no sum above 1 should mend.
        averaged = self.precision is not None or self.cv.rows.on_lines
        prior = AVERAGE_SUM_PRIOR if averaged else SUM_PRIOR
        weights[chosen] = least_squares(
            values[:, 0].T,
            targets[0] - self.cv.intercept,
            w if self.precision is None else w * self.precision[rows],
            np.sqrt(prior) * np.array([not each.fits_residuals for each in candidates]),
            np.array([each.fold_variance for each in candidates]),
            len(self.cv.rows) / self.cv.n_units,
        )
        return weights if self.precision is None else weights / weights.sum()

    def predicted(self, weights: Floats) -> Floats:
        """The weighted sum of the candidates' out-of-fold predictions."""
        return np.tensordot(weights, [each.out_of_fold for each in self.candidates], 1)

    def final_weights(self) -> Floats:
        return self._tempered(self._sparing(), ALL)

    def fit(self) -> Fit:
        cv, weights = self.cv, self.final_weights()
        held = np.empty(self.candidates[0].out_of_fold.shape)
        for block in cv.blocks:
            others = np.delete(np.arange(len(held)), block)
            held[block] = self.predicted(self._tempered(self.weights(others), others))[block]

        line, layers, nodes = Linear.constant(cv.intercept, cv.x.shape[1]), [], 0
        history: list[dict[str, Any]] = [{"nodes": 0} | cv.score(cv.losses(0 * held).mean())]
        for count, index in enumerate(used := np.flatnonzero(weights).tolist()):
            candidate = self.candidates[index]
            for layer in (layer.scaled(weights[index]) for layer in candidate.layers):
                if isinstance(layer, Linear):
                    line = line.moved(layer.weights)
                else:
                    layers.append(layer)
            nodes += candidate.n_nodes
            loss = cv.losses(self.predicted(self.weights(among=used[: count + 1]))).mean()
            history.append({"nodes": nodes, "part": candidate.name} | cv.score(loss))
        parts = [
            {"name": c.name, "weight": w, "nodes": c.n_nodes if w else 0, "history": c.history}
            for c, w in zip(self.candidates, weights.tolist(), strict=True)
        ]
        held += cv.intercept
        values = held if cv.has_classes else held[:, 0]
        return Fit((line, *layers), cv.held_out, values, {"history": history, "parts": parts})

    def _sparing(self) -> Floats:
        """The best weights, but with 0 for candidates that add too little, the lightest first."""
        weights = self.weights()
        if self.precision is not None:
            return self.weights(among=weights >= MIN_SHARE)
        variances = np.array([each.fold_variance for each in self.candidates])

        def loss(weights: Floats) -> float:
            held = self.cv.losses(self.predicted(weights)).mean()
            return max(held - variances @ weights**2, held / 2)

        for index in np.argsort(weights).tolist():
            candidate, kept = self.candidates[index], weights > 0
            kept[index] = False
            if weights[index] and candidate.n_nodes and kept.any():
                fewer = self.weights(among=kept)
                if loss(fewer) <= (1 + MIN_GAIN) * loss(weights):
                    weights = fewer
        return weights

    def _tempered(self, weights: Floats, rows: Any) -> Floats:
        """The weights, less what they may owe to chance on these rows."""
        if self.precision is not None:
            return weights
        linear = np.array([each.name == LINEAR for each in self.candidates], float)
        if self.cv.rows.given_groups is None or not linear.any():
            return self._unless_chance(weights, rows)
        return self._towards(linear, weights, rows)

    def _towards(self, linear: Floats, weights: Floats, rows: Any) -> Floats:
        cv = self.cv
        assert cv.rows.groups is not None
        blended, plain = (cv.losses(self.predicted(each))[rows] for each in (weights, linear))
        noise = 0.5 if cv.has_classes else blended.mean()
        share = linear_share(plain - blended, cv.rows.groups[cv.held_out][rows], noise)
        return share * linear + (1 - share) * weights

    def _unless_chance(self, weights: Floats, rows: Any) -> Floats:
        """The weights; or zeros, if on these rows they beat a constant only as chance would."""
        predicted = self.predicted(weights)
        blended, constant = self.cv.losses(predicted)[rows], self.cv.losses(0 * predicted)[rows]
        unit = 0.5 if self.cv.has_classes else blended.mean()
        return weights * (constant.sum() - blended.sum() > CHANCE * unit)
