"""The XOR problem of de Sa and Ballard."""

import numpy as np

from modalsim import Environment, Stimuli
from modalsim.errors import check_whole

PATTERNS = np.array([[[-1, -1], [1, 1]], [[-1, 1], [1, -1]]], dtype=float)


class Xor(Environment):
    """Four corners in two classes; each modality sees either corner of the class."""

    classes = (0, 1)
    suggested = {"rule": "feedback", "hidden": 3, "t_val": 1.4}

    def __init__(self, modalities: int = 2) -> None:
        self.names = [f"m{i}" for i in range(check_whole("modalities", modalities, 1, 64))]

    def sample(self, n: int, rng: np.random.Generator) -> Stimuli:
        cause = rng.integers(2, size=n)
        flat = PATTERNS.reshape(4, 2)
        return Stimuli({m: flat.take(2 * cause + rng.integers(2, size=n), axis=0) for m in self.names}, cause)

    def probes(self, rng: np.random.Generator) -> Stimuli:
        return Stimuli(dict.fromkeys(self.names, PATTERNS.reshape(4, 2)), [0, 0, 1, 1])
