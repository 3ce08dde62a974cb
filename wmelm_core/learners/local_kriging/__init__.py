"""Local kriging, for rough surfaces with many rows, at the same cost for each row at any size.

The unit box is cut into small tiles, and each is predicted from the few dozen rows nearest to it.
Several kernels are tried on each tile, which differ in roughness, noise and the direction along
which they are stretched. They are averaged by their likelihood there, so the fit follows ridges
and edges. The result is stored as a B-spline lattice.

`tiles` has the kriging itself, and `fitting` chooses the kernels and fills the lattice.
"""
