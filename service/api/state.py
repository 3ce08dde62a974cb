"""What routes find as `request.app.state`."""

from dataclasses import dataclass
from typing import Self

from service.middleware.metrics import Metrics
from service.parts import Parts
from service.serving.cache import ModelCache
from service.serving.threads import Lanes


@dataclass(frozen=True, slots=True)
class State:
    parts: Parts
    models: ModelCache
    lanes: Lanes
    metrics: Metrics

    @classmethod
    def around(cls, parts: Parts) -> Self:
        models = ModelCache(parts.directory, parts.store, parts.settings.cache_bytes)
        metrics = Metrics(parts.registry, models)
        metrics.registry.register(parts.trainer)
        return cls(parts, models, Lanes(parts.settings.incoming), metrics)
