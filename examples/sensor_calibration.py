"""Calibrate a pressure sensor, with the library alone.

The sensor's voltage bends with pressure, and its amplifier changes range at 2.1 V, which leaves a
step in the calibration curve. A polynomial smears such a step; wmelm keeps it.
"""

import numpy as np

from wmelm_core import WMELMRegressor


def pressure(volts):
    """The true pressure (kPa), which a real bench would not know."""
    return 20 * volts + 6 * np.sin(1.3 * volts) + 9 * (volts > 2.1)


def rmse(estimate, truth):
    return np.sqrt(np.mean((estimate - truth) ** 2))


rng = np.random.default_rng(0)
volts = rng.uniform(0, 5, 600)
gauge = pressure(volts) + rng.normal(0, 0.1 + 0.08 * volts)  # noisier towards full scale

model = WMELMRegressor(random_state=0).fit(volts[:, None], gauge)
polynomial = np.polynomial.Polynomial.fit(volts, gauge, deg=9)

grid = np.linspace(0.05, 4.95, 99)
grid = grid[np.abs(grid - 2.1) > 0.02]  # on the step itself, either side is a right answer
print(f"wmelm RMSE: {rmse(model.predict(grid[:, None]), pressure(grid)):.3f} kPa")
print(f"Polynomial RMSE: {rmse(polynomial(grid), pressure(grid)):.3f} kPa")

readings = np.array([[0.5], [2.0], [2.2], [4.5]])
lower, upper = model.predict_interval(readings, 0.9)
sensitivity = model.gradient(readings)[:, 0]
print("\nvolts     kPa  90% interval      kPa/V")
for row in zip(readings[:, 0], model.predict(readings), lower, upper, sensitivity, strict=True):
    print("{:5.1f} {:7.2f} {:6.2f} to {:6.2f} {:6.1f}".format(*row))
