"""What routes find as `request.app.state`."""

from service.formats.uploads import Uploads
from service.middleware.metrics import Metrics
from service.parts import Parts
from service.serving.cache import ModelCache
from service.serving.pictures import PictureCache
from service.serving.threads import ThreadLimiter


class State:
    def __init__(self, parts: Parts) -> None:
        settings = parts.settings
        self.parts = parts
        self.models = ModelCache(parts.directory, parts.store, settings.cache_bytes)
        self.pictures = PictureCache()
        self.threads = ThreadLimiter()
        self.uploads = Uploads(settings.incoming, settings.limits.max_bytes)
        board = parts.board if settings.n_processes > 1 else None
        self.metrics = Metrics(parts.registry, self.models, parts.trainer, board)
