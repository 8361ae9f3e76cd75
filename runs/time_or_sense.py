"""The world of time_or_sense.toml."""

import numpy as np
from modalsim_environments.moving_shapes import FRAMES, PLACES, MovingShapes

from modalsim import Stimuli

LAG_AND_EYES = {"nothing": (0, 1), "time": (1, 1), "second eye": (0, 2), "both": (1, 2)}


class TaughtEye(MovingShapes):
    """`moving_shapes`, where a second eye may see the same shape at a place of its own."""

    def __init__(self, teacher: str = "time", persistence: float = 20) -> None:
        super().__init__(persistence)
        lag, self.eyes = LAG_AND_EYES[teacher]
        self.suggested = {"lag_eye": lag}

    def sample(self, n: int, rng: np.random.Generator) -> Stimuli:
        return self._for_each_eye(super().sample(n, rng), rng)

    def probes(self, rng: np.random.Generator) -> Stimuli:
        return self._for_each_eye(super().probes(rng), rng)

    def _for_each_eye(self, first: Stimuli, rng: np.random.Generator) -> Stimuli:
        if self.eyes == 1:
            return first
        shapes = [self.classes.index(cause) for cause in first.cause]
        rows, columns = rng.integers(PLACES, size=(2, len(shapes)))
        second = rng.normal(FRAMES[shapes, rows, columns], self.noise)
        return Stimuli({**first.inputs, "second eye": second}, first.cause)
