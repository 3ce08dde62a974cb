"""Sync and async clients for a wmelm service. They need only httpx and NumPy."""

from wmelm_client.clients import AsyncClient, Client
from wmelm_client.errors import (
    APIError,
    AuthError,
    BusyError,
    ConflictError,
    InvalidInputError,
    NotFoundError,
    RequestTimeoutError,
    ServerError,
    TrainingError,
    TransportError,
    WaitTimeoutError,
    WmelmError,
)
from wmelm_client.questions import Optimum, Sensitivity, Solution, Suggestion
from wmelm_client.results import Model, Prediction
from wmelm_client.warning import ModelWarning

__all__ = [
    "APIError",
    "AsyncClient",
    "AuthError",
    "BusyError",
    "Client",
    "ConflictError",
    "InvalidInputError",
    "Model",
    "ModelWarning",
    "NotFoundError",
    "Optimum",
    "Prediction",
    "RequestTimeoutError",
    "Sensitivity",
    "ServerError",
    "Solution",
    "Suggestion",
    "TrainingError",
    "TransportError",
    "WaitTimeoutError",
    "WmelmError",
]
