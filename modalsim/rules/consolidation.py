"""Find the clusters that the modalities share, and place each modality's neurons within them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from modalsim.rules.encoding import fit_encoder
from modalsim.rules.kmeans import kmeans, squared_distances


def consolidate(
    layers: Sequence[Any], output: Any, memories: Sequence[np.ndarray], rng: np.random.Generator
) -> None:
    k, traits = output.settings.outputs, output.traits
    live = [m for m, rows in enumerate(memories) if not np.isnan(rows).all()]
    encoders = {
        m: fit_encoder(memories[m], by_column=False, reduce=True, fills_gaps=traits.measured)
        for m in live
    }
    xs = {m: encoders[m].encode(memories[m]) for m in live}
    n = len(memories[0])
    parts = []
    for x in xs.values():
        here = ~np.isnan(x[:, 0])
        centres, _ = kmeans(x[here], max(k, min(max(10 * k, 60), n // 12)), rng)
        d = squared_distances(x[here], centres)
        a = np.exp(-(d - d.min(0)) / (0.5 * d.min(0).mean() + 1e-9))
        parts.append(np.zeros((len(centres), n)))
        parts[-1][:, here] = a / a.sum(0)
    a = np.vstack(parts)
    owner = np.repeat(np.arange(len(parts)), [len(p) for p in parts])
    c = (a @ a.T) * ((owner[:, None] != owner) | (len(parts) == 1))
    scale = 1 / np.sqrt(c.sum(1) + 1e-9)
    e = a.T @ (np.linalg.eigh(c * scale * scale[:, None])[1][:, -k:] * scale[:, None])
    _, cluster = kmeans(e / (np.linalg.norm(e, axis=1, keepdims=True) + 1e-12), k, rng, 20, 5)
    for m in live:
        layer, here = layers[m], ~np.isnan(xs[m][:, 0])
        h = max(k, min(len(layer.d), n // 12))
        found = [
            kmeans(xs[m][here & (cluster == c)], 1 + int((h - k) * np.mean(cluster == c)), rng)[0]
            for c in np.unique(cluster[here])
        ]
        w = np.vstack(found)
        layer.encoder, layer.w = encoders[m], np.zeros((w.shape[1], len(layer.d)))
        layer.w[:, : len(w)] = w.T
        layer.label[:] = -1
        layer.label[: len(w)] = np.repeat(np.unique(cluster[here]), [len(f) for f in found])
        layer.age, layer.sharpness = 0, 10.0
        output.u[m] = 0
        output.u[m, layer.label[: len(w)], np.arange(len(w))] = 1
