"""Wavelet, ridgelet and plain extreme learning machines, as scikit-learn estimators."""

from typing import TYPE_CHECKING, Any

from wmelm_core.errors import InputError

if TYPE_CHECKING:
    from wmelm_core.estimators import (
        AutoELMClassifier,
        AutoELMRegressor,
        ELMRegressor,
        ModelWarning,
        RetrainWarning,
        RLELMRegressor,
        WMELMRegressor,
    )

__all__ = [
    "AutoELMClassifier",
    "AutoELMRegressor",
    "ELMRegressor",
    "InputError",
    "ModelWarning",
    "RLELMRegressor",
    "RetrainWarning",
    "WMELMRegressor",
]


def __getattr__(name: str) -> Any:
    """Import the estimators on first use: the service starts a second sooner without them."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from wmelm_core import estimators

    return getattr(estimators, name)
