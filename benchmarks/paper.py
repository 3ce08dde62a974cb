"""The paper's experiments: WM-ELM, level by level, beside the cross-validated ELM.

python -m benchmarks.paper [--figures docs/images]
"""

import argparse
import time
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.problems import f1, f2
from wmelm_core import ELMRegressor, WMELMRegressor

FREQUENCIES = (5, 20, 50)
JUMP = 2 / 3
BESIDE_JUMP = (0.005, 0.05)  # ringing is the error this far from the jump, past the jump itself
MODELS = {
    "ELM, weights of scale 1": partial(ELMRegressor, weight_scale=1),
    "ELM, validated scale": ELMRegressor,
    "WM-ELM Gaussian": partial(WMELMRegressor, growth="levels", wavelet="gaussian"),
    "WM-ELM Morlet": partial(WMELMRegressor, growth="levels", wavelet="morlet"),
    "WM-ELM B-spline": partial(WMELMRegressor, growth="levels", wavelet="bspline"),
    "WM-ELM adaptive": WMELMRegressor,
}
DRAWN = ("ELM, weights of scale 1", "ELM, validated scale", "WM-ELM Gaussian", "WM-ELM adaptive")


def compare(name, x, y, x_test, truth):
    """Print a row for each model, and return their predictions."""
    predictions = {}
    for label, make in MODELS.items():
        make().fit(x[:200], y[:200])
        start = time.perf_counter()
        model = make().fit(x, y)
        seconds = time.perf_counter() - start
        predictions[label] = model.predict(x_test)
        errors = predictions[label] - truth
        away = abs(x_test[:, -1] - (JUMP if x.shape[1] == 1 else 0.5))
        ringing = abs(errors[(away > BESIDE_JUMP[0]) & (away < BESIDE_JUMP[1])]).max()
        rmse = np.sqrt(np.mean(errors**2))
        figures = f"{model.n_nodes_} | {rmse:.4f} | {ringing:.4f} | {seconds:.2f}"
        print(f"| {name} | {label} | {figures} |")
    return predictions


def curves(folder):
    x, x_test = np.linspace(0, 1, 2001)[:, None], np.linspace(0, 1, 6007)[:, None]
    figure, axes = plt.subplots(
        len(FREQUENCIES), len(DRAWN), figsize=(13, 7), sharex=True, sharey="row", layout="tight"
    )
    for a, row in zip(FREQUENCIES, axes, strict=True):
        truth = f1(x_test[:, 0], a)
        predictions = compare(f"f1, a = {a}", x, f1(x[:, 0], a), x_test, truth)
        for label, axis in zip(DRAWN, row, strict=True):
            axis.plot(x_test, truth, color="0.75", linewidth=3, label="f1")
            axis.plot(x_test, predictions[label], linewidth=0.9, label="fit")
            axis.plot(x_test, predictions[label] - truth, "C3", linewidth=0.7, label="error")
            axis.set(title=f"{label}, a = {a}", xlim=(0.55, 0.78))
    axes[0, 0].legend()
    figure.savefig(folder / "paper-f1.png", dpi=80)


def surface(folder):
    def grid(side):
        return np.dstack(np.meshgrid(*[np.linspace(0, 1, side)] * 2)).reshape(-1, 2)

    x, x_test = grid(64), grid(150)
    truth = f2(*x_test.T)
    predictions = compare("f2", x, f2(*x.T), x_test, truth)
    figure, axes = plt.subplots(2, len(DRAWN), figsize=(13, 6), layout="constrained")
    for label, column in zip(DRAWN, axes.T, strict=True):
        pictures = (predictions[label], abs(truth).max()), (predictions[label] - truth, 0.02)
        for axis, (values, limit) in zip(column, pictures, strict=True):
            style = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit, "origin": "lower"}
            axis.imshow(values.reshape(150, 150), extent=(0, 1, 0, 1), **style)
        column[0].set_title(label)
    for row, label in zip(axes, ("fit", "error"), strict=True):
        figure.colorbar(row[-1].images[0], ax=row, label=label)
    figure.savefig(folder / "paper-f2.png", dpi=80)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--figures", type=Path, default=Path("docs/images"))
    figures = parser.parse_args().figures
    figures.mkdir(parents=True, exist_ok=True)
    print("| Function | Model | Nodes | RMSE | Worst error beside the jump | Fit, s |")
    print("|---|---|--:|--:|--:|--:|")
    curves(figures)
    surface(figures)
