"""A modality's neurons among its stimuli."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from modalsim.agents.modality import ModalityAgent
from modalsim.analysis.plots import style
from modalsim.analysis.probing import Probing
from modalsim.model import SelfTeachingModel
from modalsim.rules.encoding import is_tame
from modalsim.rules.layers import NOBODY
from modalsim.stimuli.environment import Stimuli

_MOST_STIMULI = 1500
_PIXELS = 400


def weights(
    model: SelfTeachingModel,
    modality: str | None = None,
    *,
    stimuli: Stimuli | None = None,
    recorded: np.ndarray | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Weights as open circles over the stimuli, with the borders between the neurons.

    Over two columns are projected on their first principal components, where borders cannot be
    drawn. `recorded` weights of an earlier step take the model's place, without borders or colour.
    """
    probing = Probing.of(model, stimuli)
    sense = probing.sense(modality)
    outputs = probing.neuron_outputs(sense.name)
    if recorded is None:
        neurons, meanings = (
            sense.weights[outputs != NOBODY],
            probing.meanings()[outputs[outputs != NOBODY]],
        )
    else:
        neurons, meanings = np.asarray(recorded), np.full(len(recorded), NOBODY)

    ax = style.axes(ax)
    plane = Plane(probing, sense)
    entries = plane.draw_stimuli(ax)
    places = plane.project(neurons)
    size = np.clip(1500 / len(neurons), 22, 220)
    edges = style.colour(meanings) if recorded is None else style.INK
    look: dict[str, Any] = {
        "facecolors": "#ffffffb0",
        "edgecolors": edges,
        "linewidths": 0.7 + size**0.5 / 10,
    }
    ax.scatter(places[:, 0], places[:, 1], s=size, zorder=3, **look)
    if recorded is None and neurons.shape[1] <= 2:
        _draw_borders(ax, probing, sense)
    key = ax.scatter([], [], s=60, facecolors="white", edgecolors=style.INK)
    style.legend(ax, [(key, "neuron"), *entries])
    return ax


class Plane:
    """Two axes for a modality: its own columns, or its principal components."""

    def __init__(self, probing: Probing, sense: ModalityAgent) -> None:
        self.probing, self.sense = probing, sense
        rows, cause = probing.block.inputs[sense.name], probing.block.cause
        if not probing.model.classes:  # Then the colours are the network's own categories.
            cause = probing.recall.outputs[list(probing.model.modalities).index(sense.name)]
        kept = np.flatnonzero(~np.isnan(rows).any(axis=1))
        if len(kept):
            kept = kept[is_tame(rows[kept])][:: -(-len(kept) // _MOST_STIMULI)]
        self.rows, self.cause = rows[kept], cause[kept]

        width = rows.shape[1]
        named = probing.model.metadata.get("columns", {}).get(sense.name)
        self.titles = [*map(style.text, named or [f"Input {i}" for i in range(2)][:width]), ""]
        self.centre, self.axes = np.zeros(width), np.eye(width, 2)
        if width > 2 and len(kept) > 1:
            encoder = sense.layer.encoder
            centred = (self.rows[:: -(-len(kept) // 300)] - encoder.mean) * encoder.gain
            components = np.linalg.svd(centred, full_matrices=False)[2][:2]
            self.centre, self.axes = encoder.mean, (components * encoder.gain).T
            self.titles = ["Principal component 1", "Principal component 2"]

    def project(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self.centre) @ self.axes

    def draw_stimuli(self, ax: Axes) -> list[tuple[Any, str]]:
        """Draw them by class, and give the entries for a legend."""
        places, names, entries = self.project(self.rows), self.probing.names(), []
        if self.rows.shape[1] == 1:
            places[:, 1] = np.random.default_rng(0).uniform(-1, 1, len(places))
            self.titles[1] = "Spread at random"
            ax.set_yticks([])
        many = len(places) > 100
        for cause in np.unique(self.cause):
            look: dict[str, Any] = {
                "color": style.colour(cause),
                "marker": style.marker(cause),
                "linewidths": 0,
            }
            ax.scatter(
                places[self.cause == cause, 0],
                places[self.cause == cause, 1],
                s=11 if many else 45,
                alpha=0.55 if many else 1,
                zorder=2 if many else 4,
                **look,
            )
            name = "unknown" if cause == NOBODY else style.text(names[cause])
            entries.append((ax.scatter([], [], s=30, **look), name))
        ax.margins(0.06 if many else 0.25)
        ax.set(xlabel=self.titles[0], ylabel=self.titles[1], title=style.text(self.sense.name))
        return entries


def _draw_borders(ax: Axes, probing: Probing, sense: ModalityAgent) -> None:
    """Ask the model for the winner at every pixel, since each rule has its own distance."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    heights = np.linspace(bottom, top, _PIXELS if len(sense.stimulus) == 2 else 2)
    grid = np.stack(np.meshgrid(np.linspace(left, right, _PIXELS), heights), axis=-1)
    strips = np.array_split(grid[..., : len(sense.stimulus)], min(20, len(grid)))
    found = [
        probing.model.winners({sense.name: strip.reshape(-1, strip.shape[-1])})[sense.name]
        for strip in strips
    ]
    winners = np.concatenate(found).reshape(grid.shape[:2])
    meanings = probing.meanings()[probing.neuron_outputs(sense.name)][winners]
    picture = 0.87 + 0.13 * style.colour(meanings)
    picture[_edges(winners)] = 0.72
    picture[_edges(meanings)] = 0.15
    extent = (left, right, bottom, top)
    ax.imshow(picture, extent=extent, origin="lower", aspect="auto", interpolation="hanning")
    ax.set(xlim=(left, right), ylim=(bottom, top))


def _edges(regions: np.ndarray) -> np.ndarray:
    down, across = (np.diff(regions, axis=i, prepend=regions.take([0], axis=i)) for i in (0, 1))
    return (down != 0) | (across != 0)
