"""Grid a surface from scattered soundings, through the service. Start `wmelm serve` first.

The sea bed has a mound, and a fault runs across it at an angle. The script writes the gridded
depths to seabed.csv and a map to seabed.png, in the current folder.
"""

import numpy as np

from wmelm_client import Client


def depth(east, north):
    """The true depth (m) at a place (km)."""
    mound = 25 * np.exp(-((east - 3) ** 2 + (north - 4) ** 2) / 2)
    fault = 15 * (north < 0.8 * east - 2.5)
    return 60 + 2 * east - mound + fault + 2 * np.sin(east) * np.cos(1.5 * north)


rng = np.random.default_rng(0)
east, north = rng.uniform(0, 10, 2000), rng.uniform(0, 6, 2000)
soundings = {"east": east, "north": north, "depth": depth(east, north) + rng.normal(0, 0.5, 2000)}

grid_east, grid_north = (axis.ravel() for axis in np.mgrid[0.1:9.9:50j, 0.1:5.9:30j])

with Client() as client:
    model = client.train(soundings, target="depth", name="seabed", seed=0)
    answer = client.predict(model, {"east": grid_east, "north": grid_north}, interval=0.9)
    client.plot(model, "seabed.png")

columns = np.column_stack([grid_east, grid_north, answer.predictions, answer.lower, answer.upper])
np.savetxt("seabed.csv", columns, "%.2f", ",", header="east,north,depth,lower,upper", comments="")

errors = np.abs(answer.predictions - depth(grid_east, grid_north))
print(f"{model.algorithm} with {model.n_nodes} nodes, from {model.n_rows} soundings")
print(f"Median error on the grid: {np.median(errors):.2f} m (one sounding's noise is 0.5 m)")
