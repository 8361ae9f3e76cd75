"""The network's connections, and which of its neurons won."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Patch

from modalsim.analysis import frames
from modalsim.analysis.plots import style
from modalsim.analysis.probing import Probing
from modalsim.analysis.representations import of_one_modality
from modalsim.model import SelfTeachingModel
from modalsim.rules.layers import NOBODY
from modalsim.stimuli.environment import Stimuli

_MOST_STEPS = 20_000


def network(
    model: SelfTeachingModel, *, stimuli: Stimuli | None = None, ax: Axes | None = None
) -> Axes:
    """The hidden layers and their learned connections to the outputs, with the latest winners."""
    probing, ax = Probing.of(model, stimuli), style.axes(ax)
    meanings, names = probing.meanings(), probing.names()
    tops = (np.argsort(np.argsort(meanings)) + 0.5) / len(meanings)
    count = len(model.modalities)
    largest = np.clip(1800 / (count * max(model.settings.hidden.values())), 9, 200)

    upward, downward = [], []
    for m, (name, sense) in enumerate(model.modalities.items()):
        outputs = probing.neuron_outputs(name)
        groups = np.where(outputs == NOBODY, NOBODY, meanings[outputs])
        rank = np.argsort(np.argsort(groups, stable=True))
        places = (m + 0.08 + 0.84 * (rank + 0.5) / len(rank)) / count
        ax.scatter(places, np.zeros(len(places)), s=largest, color=style.colour(groups), zorder=2)
        upward += [places[sense.upward_winner]] * (sense.upward_winner != NOBODY)
        downward += [places[sense.downward_winner]] * (sense.downward_winner != NOBODY)

        connections = model.output.weights[name]
        strength = connections / (connections.max() or 1)
        ends = np.argwhere(strength > 0.03)
        widths = strength[tuple(ends.T)] * np.clip(largest / 30, 0.6, 4)
        lines = [[(places[j], 0), (tops[k], 1)] for k, j in ends]
        colours = style.colour(meanings[ends[:, 0]])
        ax.add_collection(
            LineCollection(lines, linewidths=widths, colors=colours, alpha=0.55, zorder=1)
        )

    size = np.clip(2500 / len(tops), 20, 420)
    ax.scatter(tops, np.ones(len(tops)), s=size, color=style.colour(meanings), zorder=2)
    for place, meaning in zip(tops, meanings, strict=True) if len(tops) <= 30 else ():
        slant: dict[str, Any] = (
            {"rotation": 60, "ha": "left"} if len(tops) > 5 else {"ha": "center"}
        )
        ax.annotate(
            style.text(names[meaning]),
            (place, 1),
            (0, 5 + size**0.5 * 0.7),
            textcoords="offset points",
            **slant,
        )
    if upward:
        ring: dict[str, Any] = {
            "facecolors": "none",
            "edgecolors": style.INK,
            "linewidths": 1.5,
            "zorder": 3,
        }
        up = ax.scatter(upward, [-0.1] * len(upward), s=60, marker="^", color=style.INK)
        down = ax.scatter(downward, [0] * len(downward), s=90 + 1.8 * largest, **ring)
        ax.scatter(tops[model.output.winner], 1, s=90 + 1.5 * size, **ring)
        style.legend(ax, [(up, "upward winner"), (down, "with feedback")])

    ax.set_xticks((np.arange(count) + 0.5) / count, map(style.text, model.modalities))
    ax.set_yticks([0, 1], ["hidden", "output"])
    ax.set(xlim=(0, 1), ylim=(-0.16, 1.25), xlabel="Modality", ylabel="Layer")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def raster(
    frame: pd.DataFrame,
    modality: str | None = None,
    of: str = "upward",
    *,
    classes: Sequence[Any] = (),
    ax: Axes | None = None,
) -> Axes:
    """A mark for each step's winner, coloured by the cause, from `model.representations()`.

    With `classes=model.classes`, the colours are those of the model's other plots.
    """
    frames.columns(frame, ["seen", "cause", of])
    rows = of_one_modality(frame, modality)
    name = style.text(rows["modality"].iloc[0]) if len(rows) else ""
    rows = rows.dropna(subset=of)
    rows = rows.iloc[:: max(1, -(-len(rows) // _MOST_STEPS))]
    neurons = rows[of].to_numpy(dtype=int).max(initial=0) + 1
    colouring = "cause" if rows["cause"].notna().any() else "output"

    ax = style.axes(ax)
    causes = list(dict.fromkeys([*classes, *sorted(rows[colouring].dropna().unique(), key=str)]))
    number = pd.Index(causes).get_indexer(rows[colouring])
    seen, winner = frames.numbers(rows, "seen"), frames.numbers(rows, of)
    height = 0.35 * max(1, neurons / 60)
    ax.vlines(seen, winner - height, winner + height, colors=style.colour(number), linewidth=1.2)
    entries = [(Patch(color=style.colour(i)), style.text(cause)) for i, cause in enumerate(causes)]
    style.legend(ax, entries, colouring)
    style.count_along(ax.xaxis)
    style.count_along(ax.yaxis)
    ax.set(xlabel=style.title("seen"), ylabel=f"Winning neuron ({style.text(of)})", title=name)
    return ax
