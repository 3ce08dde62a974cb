"""A model's graph: its inputs, each network, and its outputs."""

import json

import numpy as np
import onnx

from wmelm_core.export import dates
from wmelm_core.export.inputs import ROWS, encoded
from wmelm_core.export.layers import exp_to_knee, summed, warped
from wmelm_core.layers.onnx_graph import Graph, Value, side_by_side
from wmelm_core.model.forecaster import Forecaster
from wmelm_core.model.link import Link
from wmelm_core.model.model import Model
from wmelm_core.model.network import Network
from wmelm_core.model.shared import SharedNetworks
from wmelm_core.preprocessing.scaling import EDGE, MinMaxScaler
from wmelm_core.uncertainty.support import OUTSIDE, Support


def to_onnx(model: Model) -> onnx.ModelProto:
    """A graph of doubles with `predictions`, a classifier's `probabilities`, and `outside`.

    Numbers, dates (seconds since 1970) and times (seconds) go in as doubles, NaN where missing,
    and categories as strings. Raises `InputError` for a model that ONNX cannot express.
    """
    graph = Graph()
    x, outside = encoded(graph, model.schema)
    parts = []
    for network in model.networks if model.shared is None else [model.shared]:
        if isinstance(network, SharedNetworks):
            values, remote = _assess_shared(network, x)
        elif isinstance(network, Forecaster):
            values, remote = dates.continued(network, x, _assess)
        else:
            values, remote = _assess(network, x)
        parts.append(values)
        outside |= remote
    values = side_by_side(parts)
    if model.classes is not None:
        labels = model.labels.astype(object) if model.labels.dtype.kind == "U" else model.labels
        likeliest = values.op("ArgMax", axis=1, keepdims=0).look_up(labels)
        graph.output("predictions", likeliest, labels.dtype, [ROWS])
        graph.output("probabilities", values.op("Softmax"), float, [ROWS, len(labels)])
    elif model.flat:
        graph.output("predictions", values.columns(0), float, [ROWS])
    else:
        graph.output("predictions", values, float, [ROWS, len(model.targets)])
    graph.output("outside", outside, bool, [ROWS])
    about = {
        "features": model.schema.describe(),
        "targets": model.targets,
        "classes": model.classes,
    }
    return graph.finish({name: json.dumps(value) for name, value in about.items()})


def _assess(network: Network, x: Value) -> tuple[Value, Value]:
    """As `Network.assess`: the outputs, (n, k), and whether each row is far from the data."""
    box, (low_slopes, high_slopes) = network.box, network.slopes
    unit, inside, beyond = _entered(box, x)
    rise = ((unit - inside) * (unit > 1.0).where(high_slopes, low_slopes)).sum(keepdims=True)
    values = summed(network.quick_layers, inside, rise * np.eye(network.n_outputs)[0])
    sums = values * float(network.scale) + float(network.offset)
    return _linked(network.link, sums), beyond | _far(network.support, inside)


def _assess_shared(networks: SharedNetworks, x: Value) -> tuple[Value, Value]:
    """As `SharedNetworks.assess`."""
    unit, inside, beyond = _entered(networks.box, x)
    low_slopes, high_slopes = networks.slopes
    past = unit - inside
    values = past.op("Min", 0.0) @ low_slopes + past.op("Max", 0.0) @ high_slopes
    for part in networks.parts:
        if part.layers:
            loadings = part.spread(len(networks))
            values += summed(part.layers, inside) @ loadings
    sums = values * networks.scales + networks.offsets
    return _linked(networks.link, sums), beyond | _far(networks.support, inside)


def _entered(box: MinMaxScaler, x: Value) -> tuple[Value, Value, Value]:
    """u and c as in `MinMaxScaler`, and whether each row is beyond its limits."""
    x = dates.with_calendar(x, box.calendar)
    unit = ((x.columns(box.columns) - box.low) * box.per_span).clip(-1e100, 1e100)
    beyond = ((unit < box.limits[0] - EDGE) | (unit > box.limits[1] + EDGE)).any()
    return unit, unit.clip(0.0, 1.0), beyond


def _linked(link: Link, z: Value) -> Value:
    """As `Link.predictions`."""
    z = z if link.knee is None else exp_to_knee(z, link.knee)
    z = z if link.factor == 1 else z * link.factor
    z = z if link.low is None else z.op("Max", link.low)
    return z if link.high is None else z.op("Min", link.high)


def _far(support: Support, x: Value) -> Value:
    x = x if support.squeeze is None else warped(support.squeeze, x)
    anchors = support.anchors
    nearest = (x @ (-2 * anchors) + (anchors**2).sum(axis=0)).op("ReduceMin", [1], keepdims=0)
    return nearest + x.squared().sum() > (OUTSIDE * support.radius) ** 2
