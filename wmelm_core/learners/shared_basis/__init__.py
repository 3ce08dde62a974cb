"""Many targets at once, such as the channels of a spectrum or the cells of a field.

Targets that depend on the inputs alike form a cluster. Each cluster is reduced to its principal
components, and a few kernels are each decomposed once and solved for all of them.

Read `smoother` for that solve, and then `fitting`. `leading` offers components to the ensemble.
"""
