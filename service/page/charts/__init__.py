"""A model's charts, in Vega-Lite. The page draws them, and GET /models/{id}/plot renders them.

Each is a function of a `Study` that returns a `Chart`, or None if the model has no such chart.
"""

from collections.abc import Callable

from service.page.charts import effects, fit, maps, network
from service.page.charts.marks import Chart
from service.page.charts.study import Study

CHARTS: dict[str, Callable[[Study], Chart | None]] = {
    "fit": fit.fit,
    "regions": maps.regions,
    "agreement": fit.agreement,
    "residuals": fit.residuals,
    "effects": effects.effects,
    "importance": effects.importance,
    "growth": network.growth,
    "nodes": network.nodes,
}

__all__ = ["CHARTS", "Chart", "Study"]
