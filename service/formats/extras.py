"""What a request for predictions may ask for beside them."""

from functools import lru_cache
from typing import Literal, NamedTuple

IntervalKind = Literal["prediction", "confidence"]
DEFAULT_LEVEL = 0.9  # of an interval that is asked for with no level


class Extras(NamedTuple):
    """The options of `Model.answer`, in its order."""

    interval: float | None
    gradient: bool
    interval_kind: IntervalKind

    @classmethod
    @lru_cache(maxsize=16)
    def of(cls, interval: float | None, gradient: bool, kind: IntervalKind | None) -> "Extras":
        """Naming a kind of interval asks for one."""
        return cls(interval or (DEFAULT_LEVEL if kind else None), gradient, kind or "prediction")

    @property
    def wanted(self) -> bool:
        return bool(self.interval or self.gradient)
