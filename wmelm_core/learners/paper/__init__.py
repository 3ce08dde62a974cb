"""The paper's three procedures, each an extreme learning machine: fixed nodes, solved weights.

- `elm`: random tanh nodes (the layer `sigmoids`).
- `wm_elm`: wavelets on dyadic grids, added a resolution at a time (the layer `dyadic`).
- `rl_elm`: ridgelets whose directions a particle swarm finds (the layer `ridgelets.layer`).
"""
