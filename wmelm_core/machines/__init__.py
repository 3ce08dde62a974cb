"""Ways to choose hidden nodes. Each machine is a function `fit(data, params, run) -> Fit`."""
