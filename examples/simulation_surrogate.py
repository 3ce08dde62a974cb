"""Get the most from 70 runs of a simulation, with the library alone.

The simulation steps a ball through the air until it lands. A surrogate plans the later runs, ranks
the inputs, and finds the best angle and the speed that reaches 60 m. The simulation checks each.
"""

import numpy as np
from scipy.stats import qmc

from wmelm_core import AutoELMRegressor

BOUNDS = {
    "speed": [15, 45],  # m/s
    "angle": [20, 65],  # degrees
    "drag": [0.002, 0.02],  # 1/m
    "wind": [-8, 8],  # m/s, from behind
    "height": [0, 10],  # m
}


def simulate(launches, step=1e-3):
    """The range (m) of each launch."""
    speed, angle, drag, wind, height = (
        np.array([each[name] for each in launches]) for name in BOUNDS
    )
    place = 1j * height
    velocity = speed * np.exp(1j * np.radians(angle))
    while (flying := place.imag >= 0).any():
        airspeed = velocity - wind
        velocity = velocity - step * (drag * np.abs(airspeed) * airspeed + 9.81j)
        place = place + step * velocity * flying
    return place.real


def latin_hypercube(count, seed):
    unit = qmc.LatinHypercube(len(BOUNDS), rng=seed).random(count)
    rows = qmc.scale(unit, *np.transpose(list(BOUNDS.values())))
    return [dict(zip(BOUNDS, row, strict=True)) for row in rows.tolist()]


# 1. Start with runs spread over the box. The surrogate then picks batches that teach it the most.
runs, checks = latin_hypercube(30, seed=0), latin_hypercube(200, seed=1)
ranges, truth = simulate(runs), simulate(checks)
while True:
    surrogate = AutoELMRegressor(random_state=0).fit(runs, ranges)
    rmse = np.sqrt(np.mean((surrogate.predict(checks) - truth) ** 2))
    print(f"RMSE after {len(runs)} runs: {rmse:.2f} m")
    if len(runs) == 70:
        break
    batch = surrogate.suggest(20, bounds=BOUNDS).X
    runs, ranges = runs + batch, np.r_[ranges, simulate(batch)]

# 2. Which inputs matter, alone and with the others?
indices = surrogate.sensitivity(BOUNDS)
print("\ninput   first  total")
for name in BOUNDS:
    print(f"{name:7} {indices.first[name]:5.2f}  {indices.total[name]:5.2f}")

# 3. The angle that carries farthest, into a head wind.
today = {"drag": 0.008, "wind": -2, "height": 1.5}
best = surrogate.optimize("max", at=today | {"speed": 30})
print(f"\nBest angle: {best.x['angle']:.1f} degrees")
print(f"Predicted range: {best.prediction:.2f} m ({best.lower:.2f} to {best.upper:.2f})")
print(f"Simulated range: {simulate([best.x])[0]:.2f} m")

# 4. The speed that reaches 60 m at that angle.
launch = today | {"angle": best.x["angle"]}
launch["speed"] = surrogate.solve([60], vary="speed", at=launch).values[0]
print(f"\nSpeed for 60 m: {launch['speed']:.2f} m/s")
print(f"Simulated range at that speed: {simulate([launch])[0]:.2f} m")
