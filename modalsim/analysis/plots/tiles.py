"""Stimuli and receptive fields, each drawn as what it is: an image, a spectrum or a point."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PatchCollection, PolyCollection
from matplotlib.patches import Rectangle

from modalsim.agents.modality import ModalityAgent
from modalsim.analysis.plots import space, style
from modalsim.analysis.probing import Probing
from modalsim.errors import check_whole
from modalsim.model import SelfTeachingModel
from modalsim.rules.layers import NOBODY
from modalsim.stimuli.environment import Stimuli

_SIDE = 0.88  # A tile's share of its cell.
_MOST_GROUPS = 24


def receptive_fields(
    model: SelfTeachingModel,
    modality: str | None = None,
    *,
    stimuli: Stimuli | None = None,
    recorded: np.ndarray | None = None,
    most: int = 100,
    ax: Axes | None = None,
) -> Axes:
    """Each neuron's weights as an image or a spectrum, in rows by the output that it drives.

    Of more than `most` neurons, those that win most often are shown. `recorded` weights of an
    earlier step take the model's place, and are shown in order.
    """
    probing = Probing.of(model, stimuli)
    sense = probing.sense(modality)
    if recorded is None:
        winners = probing.recall.winners[list(model.modalities).index(sense.name)]
        outputs = probing.neuron_outputs(sense.name)
        order = np.argsort(-np.bincount(winners[winners >= 0], minlength=len(outputs)), stable=True)
        order = order[outputs[order] != NOBODY]
        rows, groups = sense.weights[order], probing.meanings()[outputs[order]]
    else:
        rows, groups = np.asarray(recorded), np.full(len(recorded), NOBODY)
    ax = style.axes(ax)
    shown = _draw_tiles(ax, probing, sense, rows, groups, check_whole("most", most))
    ax.set_xlabel("Hidden neurons" + f" ({shown} of {len(rows)})" * (shown < len(rows)))
    return ax


def layer(
    model: SelfTeachingModel,
    modality: str | None = None,
    *,
    stimuli: Stimuli | None = None,
    recorded: np.ndarray | None = None,
    ax: Axes | None = None,
) -> Axes:
    """`receptive_fields` for images and spectra, and `weights` for a few columns."""
    is_point = _is_point(Probing.of(model, stimuli).sense(modality))
    draw = space.weights if is_point else receptive_fields
    return draw(model, modality, stimuli=stimuli, recorded=recorded, ax=ax)


def stimuli(
    model: SelfTeachingModel,
    modality: str | None = None,
    *,
    stimuli: Stimuli | None = None,
    each: int = 8,
    ax: Axes | None = None,
) -> Axes:
    """Sample stimuli by class: up to `each` images or spectra, or all as points."""
    probing = Probing.of(model, stimuli)
    sense, each = probing.sense(modality), check_whole("each", each)
    ax, plane = style.axes(ax), space.Plane(probing, sense)
    if _is_point(sense):
        style.legend(ax, plane.draw_stimuli(ax))
        return ax
    chosen = pd.DataFrame({"row": [row.tobytes() for row in plane.rows], "cause": plane.cause})
    kept = chosen.drop_duplicates().groupby("cause").head(each).index
    _draw_tiles(ax, probing, sense, plane.rows[kept], plane.cause[kept], len(kept))
    ax.set_xlabel("Sample stimuli")
    return ax


def stimulus(
    model: SelfTeachingModel, modality: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """The stimulus of the latest `step`."""
    probing = Probing.of(model)
    sense, ax = probing.sense(modality), style.axes(ax)
    world = model.environment_agent
    shown = world.shown.get(sense.name, world.cause) if sense.present else NOBODY
    if _is_point(sense):
        plane = space.Plane(probing, sense)
        plane.draw_stimuli(ax)
        x, y = plane.project(sense.stimulus)
        ax.scatter(x, y, s=320, marker="*", color=style.INK, edgecolors="white", zorder=5)
    else:
        rows = sense.stimulus[None][: int(sense.present)]
        _draw_tiles(ax, probing, sense, rows, np.full(len(rows), shown), 1)
        ax.set(yticks=[], xlabel="Latest stimulus")
    state = "absent" if not sense.present else probing.names()[shown] if shown >= 0 else "present"
    ax.set_title(f"{style.text(sense.name)}: {style.text(state)}")
    return ax


def _is_point(sense: ModalityAgent) -> bool:
    return len(sense.shape) == 1 and sense.shape[0] < 8


def _draw_tiles(
    ax: Axes,
    probing: Probing,
    sense: ModalityAgent,
    rows: np.ndarray,
    groups: np.ndarray,
    most: int,
) -> int:
    """A band of tiles for each group, all on one scale. Gives the number that fitted."""
    present, sizes = (found[:_MOST_GROUPS] for found in np.unique(groups, return_counts=True))
    each = min(sizes.max(initial=1), max(1, most // max(1, len(present))))
    lines = math.ceil(each / max(6, math.sqrt(1.6 * each * len(present))))
    across = math.ceil(each / lines)

    chosen, corners, ticks, top = [], [], [], 0.0
    for group in present:
        members = np.flatnonzero(groups == group)[:each].tolist()
        chosen += members
        corners += [(i % across, top + i // across) for i in range(len(members))]
        height = math.ceil(len(members) / across)
        ticks.append(top + (height - 1 + _SIDE) / 2)
        top += height + 0.15
    colours = style.colour(groups[chosen])
    if chosen:
        values = _scaled(probing, sense, rows[chosen])
        draw = _draw_spectra if len(sense.shape) == 1 else _draw_images
        draw(ax, values.reshape(-1, *sense.shape), np.array(corners), colours)

    names = ["" if group == NOBODY else style.text(probing.names()[group]) for group in present]
    ax.set_yticks(ticks, names)
    ax.set(xticks=[], xlim=(-0.06, across - 0.06), ylim=(max(top, 1.15) - 0.21, -0.06))
    ax.set(title=style.text(sense.name), aspect=1)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return len(chosen)


def _scaled(probing: Probing, sense: ModalityAgent, rows: np.ndarray) -> np.ndarray:
    """From 0 to 1 over the range of the stimuli; column by column for a table's mixed units."""
    sample = probing.block.inputs[sense.name]
    by_column = probing.model.layout.measured and len(sense.shape) == 1
    sample = np.vstack([sample[~np.isnan(sample).any(axis=1)][:300], rows])
    low, high = np.nanquantile(sample, [0.002, 0.998], axis=0 if by_column else None)
    return np.clip((rows - low) / np.where(high > low, high - low, 1), 0, 1)


def _draw_images(ax: Axes, images: np.ndarray, corners: np.ndarray, colours: np.ndarray) -> None:
    if not (images.ndim == 4 and images.shape[-1] == 3):
        images = images.reshape(*images.shape[:2], -1)
    for image, (x, y) in zip(images, corners, strict=True):
        extent = (x, x + _SIDE, y + _SIDE, y)
        ax.imshow(image, cmap="gray", vmin=0, vmax=1, extent=extent, interpolation="nearest")
    frames = [Rectangle(corner, _SIDE, _SIDE) for corner in corners]
    ax.add_collection(
        PatchCollection(frames, facecolors="none", edgecolors=colours, linewidths=1.6)
    )


def _draw_spectra(ax: Axes, spectra: np.ndarray, corners: np.ndarray, colours: np.ndarray) -> None:
    along = np.broadcast_to(np.linspace(0, 1, spectra.shape[1]), spectra.shape)
    lines = corners[:, None] + _SIDE * np.stack([along, 1 - 0.95 * np.nan_to_num(spectra)], axis=-1)
    floor = corners[:, None] + _SIDE * np.array([[1, 1], [0, 1]])
    areas = list(np.concatenate([lines, floor], axis=1))
    backs = [Rectangle(corner, _SIDE, _SIDE) for corner in corners]
    ax.add_collection(PatchCollection(backs, facecolors="#f4f4f4"))
    ax.add_collection(PolyCollection(areas, facecolors=colours, alpha=0.35))
    ax.add_collection(LineCollection(list(lines), colors=colours, linewidths=0.9))
