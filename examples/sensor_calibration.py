"""Calibrate a pressure sensor, from the bench to the firmware, with the library alone.

The sensor's voltage flattens towards full scale and drifts with temperature. The bench sets nine
pressures at five temperatures, twice. The script writes pressure.h and pressure_25C.csv.
"""

from pathlib import Path

import numpy as np

from wmelm_core import AutoELMRegressor

rng = np.random.default_rng(0)


def read_sensor(kpa, celsius):
    """The sensor's voltage. A real bench knows only the readings, and not this formula."""
    gain, offset = 1 - 0.002 * (celsius - 25), 0.4 + 0.003 * celsius
    return offset + gain * 5 * np.tanh(kpa / 220) + rng.normal(0, 0.002, np.shape(kpa))


# 1. Fit the response to what the bench set.
kpa, celsius = (
    a.ravel().repeat(2) for a in np.meshgrid(np.linspace(0, 200, 9), [-10, 10, 25, 45, 70])
)
volts = read_sensor(kpa, celsius)
response = AutoELMRegressor(random_state=0).fit({"kPa": kpa, "celsius": celsius}, volts)
print(f"Held-out RMSE: {1000 * response.metrics_['rmse']:.1f} mV")

# 2. Turn readings into pressures. No pressure in the calibrated range gives the last one.
readings = [0.9, 2.5, 3.8, 4.9]
found = response.solve(readings, vary="kPa", at={"celsius": 30})
print("\nvolts     kPa  90% interval")
for row in zip(readings, found.values, found.lower, found.upper, strict=True):
    print("{:5.1f} {:7.2f} {:6.2f} to {:6.2f}".format(*row))
print(*found.warnings, sep="\n")

# 3. Check the intervals on pressures that the calibration has not seen.
checks = rng.uniform(5, 195, 500)
found = response.solve(read_sensor(checks, 30), vary="kPa", at={"celsius": 30})
held = (found.lower <= checks) & (checks <= found.upper)
print(f"\nChecks within their intervals: {held.mean():.2f}")

# 4. The device has volts and wants kPa, so fit that way round, and export the fit.
inverse = AutoELMRegressor(random_state=0).fit({"volts": volts, "celsius": celsius}, {"kPa": kpa})
measured = inverse.predict({"volts": read_sensor(checks, 30), "celsius": np.full(500, 30)})
print(f"RMSE of the device's fit: {np.sqrt(np.mean((measured.ravel() - checks) ** 2)):.2f} kPa\n")

header = inverse.export("c", tolerance=0.05, precision="single", name="pressure")
Path("pressure.h").write_text(header)
Path("pressure_25C.csv").write_text(inverse.export("csv", tolerance=0.05, at={"celsius": 25}))
print(header.partition("#ifndef")[0])
