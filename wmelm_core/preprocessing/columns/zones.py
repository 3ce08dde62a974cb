"""A time zone as a table of offsets, so that a model needs no time zone database."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from wmelm_core.preprocessing.columns.timestamps import DAY
from wmelm_core.stored import Floats, Stored, expect


@dataclass(frozen=True, eq=False)
class Zone(Stored, kind="zone"):
    """Clocks are `offsets[i]` seconds ahead of UTC until the instant `changes[i]`."""

    name: str
    changes: Floats
    offsets: Floats

    @classmethod
    def fixed(cls, offset: float) -> Self:
        hours, minutes = divmod(round(abs(offset) / 60), 60)
        name = f"{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}" if offset else "UTC"
        return cls(name, np.empty(0), np.array([float(offset)]))

    def local(self, instants: Floats) -> Floats:
        """What the zone's clocks show, in seconds since 1970."""
        return instants + self.offsets[self.changes.searchsorted(instants, "right")]

    def instants(self, local: Floats) -> Floats:
        """The inverse of `local`. A time that is skipped or repeated takes the earlier offset."""
        changes = self.changes + np.maximum(self.offsets[:-1], self.offsets[1:])
        return local - self.offsets[changes.searchsorted(local, "right")]

    def check(self) -> None:
        expect(self.changes, (None,))
        expect(self.offsets, (len(self.changes) + 1,))
        if not isinstance(self.name, str) or (abs(self.offsets) > DAY).any():
            raise ValueError("the time zone is not valid")


UTC = Zone.fixed(0)
