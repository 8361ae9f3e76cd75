"""Handwritten digits cut in two: the UCI digits of Alpaydin and Kaynak, from scikit-learn."""

from functools import cache

import numpy as np

from modalsim import PairedData


class DigitHalves(PairedData):
    """The top and the bottom halves of 1,797 handwritten digits of 8 × 8 pixels."""

    def __init__(self, holdout: float = 0.2, split: int = 0) -> None:
        images, digits = _digits()
        super().__init__({"top": images[:, :4], "bottom": images[:, 4:]}, digits, holdout, split)


@cache
def _digits() -> tuple[np.ndarray, np.ndarray]:
    from sklearn.datasets import load_digits  # Slow to import, and listing worlds needs none.

    digits = load_digits()
    return digits.images, digits.target
