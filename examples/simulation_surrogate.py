"""Stand in for a simulation, with the library alone, and solve an inverse problem on the stand-in.

The simulation steps a ball through the air until it lands. The surrogate learns its range from 600
runs; its gradients then find the launch speed that reaches 60 m.
"""

import numpy as np

from wmelm_core import AutoELMRegressor

#       speed (m/s), angle (degrees), drag (1/m), tail wind (m/s), launch height (m)
LOWEST = np.array([15, 20, 0.002, -8, 0])
HIGHEST = np.array([45, 65, 0.02, 8, 10])


def simulate(launches, step=1e-3):
    """The range (m) of each launch."""
    speed, angle, drag, wind, height = launches.T
    place = 1j * height
    velocity = speed * np.exp(1j * np.radians(angle))
    while (flying := place.imag >= 0).any():
        airspeed = velocity - wind
        velocity = velocity - step * (drag * np.abs(airspeed) * airspeed + 9.81j)
        place = place + step * velocity * flying
    return place.real


rng = np.random.default_rng(0)
runs, checks = np.split(rng.uniform(LOWEST, HIGHEST, (800, 5)), [600])
surrogate = AutoELMRegressor(random_state=0).fit(runs, simulate(runs))

errors = surrogate.predict(checks) - simulate(checks)
print(f"RMSE on new runs: {np.sqrt(np.mean(errors**2)):.2f} m")

launch = np.array([[25.0, 40, 0.008, -2, 1.5]])
for _ in range(5):  # Newton's method on the speed
    launch[:, 0] -= (surrogate.predict(launch) - 60) / surrogate.gradient(launch)[:, 0]
print(f"Speed for 60 m: {launch[0, 0]:.2f} m/s")
print(f"Simulated range at that speed: {simulate(launch)[0]:.2f} m")
