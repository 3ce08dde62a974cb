"""Forecast two shops' daily sales from their dates and prices, then move the forecast on.

Sales grow, peak on Saturdays and in summer, fall with the price, and all but stop at Christmas.
"""

from datetime import date

import numpy as np
import polars as pl

from wmelm_core import AutoELMRegressor

rng = np.random.default_rng(0)
days = pl.date_range(date(2022, 1, 1), date(2025, 12, 31), eager=True).alias("day")
table = days.to_frame().join(pl.DataFrame({"shop": ["harbour", "station"]}), how="cross")
table = table.with_columns(price=rng.uniform(3, 5, len(table)).round(2))

# A real shop knows only its sales, and not this formula.
day, harbour = table["day"].dt, (table["shop"] == "harbour").to_numpy()
years = np.arange(len(table)) / len(table) * 4
level = np.where(harbour, 200 * (1 - 0.3 * np.cos(2 * np.pi * years)), 500) * 1.08**years
saturday = 1 + np.where(harbour, 0.5, 0.1) * (day.weekday() == 6).to_numpy()
christmas = 1 - 0.8 * ((day.month() == 12) & (day.day() == 25)).to_numpy()
sales = rng.poisson(level * saturday * christmas * 4 / table["price"].to_numpy())


def between(first, last):
    chosen = table["day"].is_between(first, last)
    return table.filter(chosen), sales[chosen.to_numpy()]


# 1. Learn from the past. The date and the shop are inputs like any other.
model = AutoELMRegressor().fit(*between(date(2022, 1, 1), date(2025, 9, 30)))
report = model.report_["forecast"]
print("Found", report["series"], "series, with these seasons:", ", ".join(report["seasons"]))
print("\ndays ahead  RMSE  last week repeated")
for band in report["backtest"]:
    print("{steps:10} {rmse:5.1f} {last_season_rmse:19.1f}".format(**band))
print(f"\nRMSE in the backtest: {model.metrics_['rmse']:.1f}")

# 2. Forecast the last quarter, at the prices that are planned for it.
X, y = between(date(2025, 10, 1), date(2025, 12, 31))
lower, upper = model.predict_interval(X, 0.9)
print(f"RMSE in the last quarter: {np.sqrt(np.mean((model.predict(X) - y) ** 2)):.1f}")
print(f"Days within their intervals: {np.mean((lower <= y) & (y <= upper)):.2f}")

# 3. When October's sales are in, move the forecast on.
model.partial_fit(*between(date(2025, 10, 1), date(2025, 10, 31)))
christmas_day = {"day": ["2025-12-25"], "shop": ["station"], "price": [4.0]}
print(f"Forecast for the station on Christmas Day: {model.predict(christmas_day)[0]:.0f}")
