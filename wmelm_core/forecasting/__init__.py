"""Forecasts from a date column, by structural time series models.

`layout` finds the time axis and the series of a table, and `periods` the period of a plain number.
For each series, `proposing` lists the `terms` that it could use, and `relevance` keeps those that
the data supports. `structural` and `estimating` fit a few models by the filter in `kalman`.
`fitting` averages them into a `series`, and calibrates it by the `backtest` that its `timeline`
plans.
"""
