"""Write furnace.csv: a made-up eight-hour run of a furnace.

It warms up, a second burner lights at minute 270 and makes the temperature jump and ring, and a
heavier load draws heat away. The thermocouple's noise is 3 °C.
"""

from pathlib import Path

import numpy as np


def temperature(time, load):
    """The noise-free temperature (°C) at `time` (minutes) under `load` (tonnes)."""
    warming = 420 - 300 * np.exp(-time / 70)
    lit = np.maximum(time - 270, 0)
    burner = (time >= 270) * (130 + 45 * np.exp(-lit / 60) * np.cos(lit / 9))
    return warming + burner - 0.9 * load**2 * (1 + time / 480)


def write(path):
    rng = np.random.default_rng(0)
    time = np.arange(0, 480, 0.5)
    load = rng.uniform(1, 9, time.size).round(2)
    reading = temperature(time, load) + rng.normal(0, 3, time.size)
    np.savetxt(
        path,
        np.column_stack([time, load, reading]),
        fmt=["%.1f", "%.2f", "%.1f"],
        delimiter=",",
        header="time,load,temperature",
        comments="",
    )


if __name__ == "__main__":
    write(Path(__file__).with_name("furnace.csv"))
