"""Data sets, from the built-in design or from a user's generator."""

from typing import cast

import numpy as np

from simstudy.data.design import Design
from simstudy.data.streams import stream
from simstudy.engine.calling import Loaded, own_copy
from simstudy.engine.returns import checked_dataset
from simstudy.engine.work import DataSpec
from simstudy.records import Dataset, Mask
from simstudy.store.digests import digest_data
from simstudy.store.rows import Draw


class DataSource:
    """Serves one file of fits, since a second moment is recorded only where it changes."""

    def __init__(self, spec: DataSpec, generator: Loaded | None) -> None:
        self.spec = spec
        self._origin = generator or Design(spec.parameters)
        self._last_moment = b""

    def draw(self, replication: int) -> Dataset:
        rng = stream(self.spec.draw_key, replication)
        if isinstance(self._origin, Design):
            return self._origin.draw(rng)
        generator = self._origin
        generator.seed(self.spec.draw_key, replication)
        return checked_dataset(generator.call(generator.target, (rng,), own_copy(self.spec.parameters)))

    def record(self, replication: int, data: Dataset) -> Draw:
        clean = np.packbits(cast(Mask, data.clean)).tobytes()
        (n, d), digests = data.X.shape, digest_data(data.X, data.y)
        if isinstance(self._origin, Design):
            return Draw(replication, n, d, *digests, clean, data.intercept)
        moment = data.second_moment.tobytes()
        changed = b"" if moment == self._last_moment else moment
        self._last_moment = moment
        return Draw(replication, n, d, *digests, clean, data.intercept, data.beta.tobytes(), changed)
