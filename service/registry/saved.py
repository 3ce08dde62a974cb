"""A model as bytes for the store, checked to load back and give the same answers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from service.problems import Problem
from service.registry.records import FACTS
from wmelm_core.errors import FormatError

if TYPE_CHECKING:
    from wmelm_core.model.model import Model

_CHECKED_ROWS = 32
_TOLERANCE = 1e-6  # of the largest answer; a copy of an array may be summed in another order


@dataclass(frozen=True)
class Saved:
    content: bytes
    facts: dict[str, Any]
    report: dict[str, Any]

    @classmethod
    def of(cls, model: "Model", **notes: Any) -> "Saved":
        """Raises a `Problem` if the bytes could not be served. `notes` are added to the report."""
        from wmelm_core.model import saving

        content = saving.dump_joblib(model)
        try:
            loaded = saving.load_joblib(content)
        except FormatError as error:
            raise _not_saved(f"does not load back. {error}") from None
        if not _same_answers(model, loaded):
            raise _not_saved("gives other answers once it is loaded back.")
        return cls(content, {key: getattr(model, key) for key in FACTS}, model.report | notes)


def _same_answers(model: "Model", loaded: "Model") -> bool:
    """Compares predictions and error sizes on some of the training rows that the model keeps."""
    if (model.features, model.classes) != (loaded.features, loaded.classes):
        return False
    x = np.vstack([model.held.x[:_CHECKED_ROWS], np.zeros(model.schema.width)])
    return all(
        np.allclose(before, after, rtol=0, atol=_TOLERANCE * np.abs(before).max())
        for before, after in zip(_answers(model, x), _answers(loaded, x), strict=True)
    )


def _answers(model: "Model", x: np.ndarray) -> list[np.ndarray]:
    outputs = list(model.outputs(x).T.copy())
    if model.classes is not None:
        return outputs
    if model.shared is not None:
        return [*outputs, model.shared.half_widths(x, 0.9, np.zeros(len(x)))]
    pairs = zip(model.networks, outputs, strict=True)
    return outputs + [network.error_size(x, predicted) for network, predicted in pairs]


def _not_saved(fault: str) -> Problem:
    detail = f"The model was not kept, because its file {fault} Please report this bug in wmelm."
    return Problem(422, "model_not_saved", detail)
