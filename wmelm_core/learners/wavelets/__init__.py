"""A wavelet network for one to three inputs, grown greedily on the residual.

The method is matching pursuit with non-linear refinement. Each round finds where the residual is
largest, adds a node there, refines all the nodes by Levenberg-Marquardt, and prunes. A node is a
bump, a wave or an edge. A change is kept only if it lowers the *score*, a penalised squared error
like Akaike's criterion. A *gain* is a fall in the score, in units of the noise variance.

Read in this order:

1. `formula`, `layer`, `onnx`: what a node is, and how a fitted network predicts.
2. `tiles`: how rows are laid out, and the model of the noise and the smooth background.
3. `network`, `refining`: the nodes during a fit, their score, and the optimiser.
4. `growing`: the main loop.
5. `scanning`, `starts`, `proposing`, `stretching`, `edges`: how a node is added.
6. `groups`, `enriching`, `pruning`: how coefficients are added and removed.
7. `tabulating`: smooth nodes as a lattice, for the model of many rows.
"""
