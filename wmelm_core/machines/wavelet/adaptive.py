"""Not built yet: the plain ELM stands in."""

from typing import Any

from wmelm_core.machines import elm
from wmelm_core.machines.base import Data, Fit, Run


def fit(data: Data, params: Any, run: Run) -> Fit:
    return elm.fit(data, elm.ELMParams(), run)
