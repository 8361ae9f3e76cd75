"""Group moments by what their modalities have in common."""

import warnings
from collections.abc import Sequence

import numpy as np
import scipy.sparse
from scipy.linalg import eigh
from scipy.sparse.linalg import lobpcg

from modalsim.rules.kmeans import kmeans, squared_distances

Array = np.ndarray



def distinct_moments(views: Sequence[Array]) -> tuple[Array, bool]:
    """Which rows to use, and whether the world is a small set of patterns.

    A table repeats its rows, and repeats look like correlation, so they are dropped. But where a
    few patterns meet in many combinations, how often they meet is the signal, and all rows stay.
    """
    keys = np.array([_row_keys(view) for view in views])
    first = np.sort(np.unique(_row_keys(keys.T.copy().view(float)), return_index=True)[1])
    if len(first) < 0.9 * keys.shape[1]:
        patterns = [len(np.unique(key[first])) for key in keys]
        # Either every modality's patterns have several partners, or there are hardly any.
        most, partners = max(patterns), len(first) / max(patterns)
        if (most <= 256 and partners >= 1.9) or (most <= 32 and len(first) >= 1.5 * min(patterns)):
            return np.arange(keys.shape[1]), True
    return first, False


def _row_keys(rows: Array) -> Array:
    """A 64-bit hash of each row, far quicker to sort than the rows."""
    bits = np.ascontiguousarray(rows).view(np.uint64)
    odd = np.random.default_rng(0).integers(2**63, size=bits.shape[1], dtype=np.uint64) * 2 + 1
    return (bits ^ (bits >> 31)) @ odd


def activations(xs: Array, cells: int, softness: float, rng: np.random.Generator) -> Array:
    """(cells, moments): each moment shared out among k-means cells. An absent one has none."""
    present = ~np.isnan(xs[:, 0])
    points = xs[present]
    d = squared_distances(points, kmeans(points, cells, rng, rounds=4)[0])
    nearest = d.min(axis=0)
    d -= nearest
    d *= np.float32(-1 / (softness * nearest.mean() + 1e-9))
    shares = np.exp(np.maximum(d, -30, out=d), out=d)
    shares /= shares.sum(axis=0)
    if present.all():
        return shares
    everywhere = np.zeros((len(shares), len(xs)), np.float32)
    everywhere[:, present] = shares
    return everywhere


def co_occurrence(parts: Sequence[Array]) -> tuple[Array, Array]:
    """How often cells of different modalities are active together, over the root of their
    degrees; and the inverse of that root."""
    edges = np.cumsum([0, *map(len, parts)])
    table = np.zeros((edges[-1], edges[-1]))
    for m, part in enumerate(parts):
        for other in range(m):
            table[edges[m] : edges[m + 1], edges[other] : edges[other + 1]] = part @ parts[other].T
    table += table.T
    # One moment's worth more, or a lone outlier would pass for a perfect class.
    scale = 1 / np.sqrt(table.sum(axis=1) + len(parts) - 1)
    return table * scale * scale[:, None], scale


def spectrum(parts: Sequence[Array]) -> Array:
    """The eigenvalues of co-occurrence, largest first. K shared classes make K large ones."""
    return np.linalg.eigvalsh(co_occurrence(parts)[0])[::-1]


def shuffled(parts: Sequence[Array], rng: np.random.Generator) -> list[Array]:
    return [parts[0], *(part[:, rng.permutation(part.shape[1])] for part in parts[1:])]
