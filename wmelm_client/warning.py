"""The service's warnings, as Python warnings."""

import inspect
import warnings
from collections.abc import Iterable


class ModelWarning(UserWarning):
    """Something that you must know about a model or an answer, as in its `warnings`."""


def warn(messages: Iterable[str]) -> None:
    """Each warning points at the line that called the client."""
    for message in messages:
        frame, level = inspect.currentframe(), 1
        while frame and frame.f_globals.get("__package__") == __package__:
            frame, level = frame.f_back, level + 1
        warnings.warn(message, ModelWarning, stacklevel=level)
