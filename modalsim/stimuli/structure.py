"""Whether modalities share anything, and how many classes they show. No causes are used."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modalsim.errors import InputError
from modalsim.rules import cooccurrence
from modalsim.rules.compiling import one_thread
from modalsim.rules.encoding import fit_encoder, is_present
from modalsim.rules.moments import distinct
from modalsim.rules.scanning import varies

Array = np.ndarray

SHUFFLES = 199
_ROWS_TO_FIT, _ROWS_TO_TEST = 4096, 2000
_FEW_ROWS = 12  # So few different rows are classes without noise, not a table.
NOTHING_SHARED = (
    "The modalities share nothing that can be detected: they go together no better than "
    "shuffled rows do. Check that the rows are paired, and in the same order."
)


@dataclass(frozen=True)
class Structure:
    shared: bool
    n_classes: int | None
    """None unless the data shows it clearly."""
    candidates: tuple[int, ...]
    """The likeliest numbers of classes, best first."""


def shared_structure(inputs: Mapping[str, Any]) -> Structure:
    """Compare how the modalities' rows go together with how shuffled rows do."""
    with one_thread():
        views, patterns = _features(inputs)
        if not _share(views):
            return Structure(False, None, ())
        return Structure(True, *_classes(views, patterns))


def share_anything(inputs: Mapping[str, Any]) -> bool:
    """A permutation test, which shuffled rows pass once in SHUFFLES + 1 times."""
    with one_thread():
        return _share(_features(inputs)[0])


def count_classes(inputs: Mapping[str, Any]) -> int:
    """The number of classes, or an error that says why it cannot be told."""
    ask = "Give it as outputs, n_classes or --classes."
    if len(inputs) < 2:
        raise InputError(f"One modality alone cannot show the number of classes. {ask}")
    found = shared_structure(inputs)
    if not found.shared:
        raise InputError(NOTHING_SHARED)
    if found.n_classes is None:
        raise InputError(
            "The data does not clearly show the number of classes; the candidates, best first, "
            f"are {', '.join(map(str, found.candidates))}. {ask}"
        )
    return found.n_classes


def _features(inputs: Mapping[str, Any]) -> tuple[list[Array], bool]:
    views = [np.asarray(rows, dtype=float).reshape(len(rows), -1) for rows in inputs.values()]
    kept, patterns = distinct(views, _FEW_ROWS)
    kept = np.random.default_rng(0).permutation(kept)  # Rows may come sorted by class.
    features = []
    for view in views:
        sample = view[kept[is_present(view)[kept]][:_ROWS_TO_FIT]]
        if varies(sample):
            encoder = fit_encoder(sample, by_column=True, reduce=True, fills_gaps=True)
            features.append(encoder.encode(np.ascontiguousarray(view))[kept])
    return features, patterns


def _share(views: Sequence[Array]) -> bool:
    views = [view[:_ROWS_TO_TEST] for view in views if np.isfinite(view[:_ROWS_TO_TEST]).any()]
    if len(views) < 2:
        return False
    rng = np.random.default_rng(0)
    cells = int(np.clip(np.sqrt(len(views[0])), 4, 40))
    parts = [cooccurrence.activations(view, cells, 1.0, rng) for view in views]

    def dependence(parts: Sequence[Array]) -> float:
        return float((cooccurrence.co_occurrence(parts)[0] ** 2).sum())

    observed = dependence(parts)
    return all(dependence(cooccurrence.shuffled(parts, rng)) < observed for _ in range(SHUFFLES))


def _classes(views: Sequence[Array], patterns: bool) -> tuple[int | None, tuple[int, ...]]:
    rng = np.random.default_rng(0)
    cells = 100 if patterns else int(np.clip(np.sqrt(len(views[0])), 6, 100))
    parts = [cooccurrence.activations(view, cells, 0.5, rng) for view in views]
    chance = np.mean(
        [cooccurrence.spectrum(cooccurrence.shuffled(parts, rng))[1] for _ in range(5)]
    )
    values = np.maximum(cooccurrence.spectrum(parts), chance)
    drops = {k: values[k - 1] / values[k] for k in range(2, len(values))}
    candidates = sorted((k for k in drops if drops[k] > 1), key=lambda k: -drops[k])[:5] or [2]
    best = candidates[0]
    clear = drops[best] >= 2 and values[best] <= 1.5 * chance
    return best if clear else None, tuple(candidates)
