"""Importing this registers every kind of layer and network that a saved model may hold."""

import wmelm_core.layers.exponential
import wmelm_core.layers.gated
import wmelm_core.layers.linear
import wmelm_core.layers.warp
import wmelm_core.learners.changepoints.layer
import wmelm_core.learners.gaussian_process.ard.layer
import wmelm_core.learners.gaussian_process.bayesian.inverse
import wmelm_core.learners.gaussian_process.kriging.layer
import wmelm_core.learners.gaussian_process.multiscale.layer
import wmelm_core.learners.monotone.layer
import wmelm_core.learners.paper.dyadic
import wmelm_core.learners.paper.sigmoids
import wmelm_core.learners.ridgelets.layer
import wmelm_core.learners.splines.layer
import wmelm_core.learners.trees.layer
import wmelm_core.learners.wavelets.layer
import wmelm_core.model.forecaster  # noqa: F401
