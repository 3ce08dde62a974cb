"""The adaptive WM-ELM: refined wavelet nodes for local detail, whole levels for the rest."""

from wmelm_core.machines.base import Data, Fit, Run
from wmelm_core.machines.wavelet import few_rows, many_rows
from wmelm_core.machines.wavelet.params import WMELMParams

MANY = 20_000  # rows; the dual solve's time grows with their square


def fit(data: Data, params: WMELMParams, run: Run) -> Fit:
    """B-splines come only as whole levels, so asking for them takes the path that has those."""
    path = many_rows if len(data) > MANY or params.wavelet == "bspline" else few_rows
    return path.fit(data, params.wavelet, run)
