"""Bayesian change-point regression for one input: a product partition model.

The curve is a polynomial on each *segment*, and the segments meet at *breaks*, where it may jump or
bend. The prediction is the posterior mean over all the ways to place the breaks, computed exactly
by a forward-backward recursion. To bound the work, breaks lie only between *bins* of adjacent rows.

Read in this order:

1. `layer`, `onnx`: how a fitted curve predicts.
2. `curve`, `partition`: the data and the model.
3. `fitting`: the main loop, which refines the bins and estimates the prior.
4. `evidence`, `averaging`: the compiled sums over degrees and over breaks.
"""
