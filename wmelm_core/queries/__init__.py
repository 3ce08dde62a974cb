"""The questions that a fitted model answers: `solve`, `optimize`, `suggest` and `sensitivity`.

Each asks about a `Surface`: one target, as a function of the inputs that are free to vary. It knows
the model only by its predictions, intervals and standard deviations, so every learner is served.
"""
