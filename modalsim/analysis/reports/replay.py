"""The weights of a run's steps, drawn over each other for a slider to choose from."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from modalsim.analysis.plots import style
from modalsim.analysis.plots.space import Plane
from modalsim.analysis.plots.tiles import Fields
from modalsim.analysis.reports.page import Picture, Section
from modalsim.analysis.snapshot import Sense, Snapshot

TITLE = "How the weights formed"
_MOST_MOMENTS, _MOST_POINTS, _MOST_FIELDS = 50, 150, 24


def replay(snapshot: Snapshot, senses: Sequence[Sense], recorded: pd.DataFrame) -> Section:
    if "weights" not in recorded or recorded.empty:
        return Section(
            TITLE,
            'This run kept only its final weights. One that is stepped with record="weights" '
            "gets a slider here.",
        )
    times = recorded["seen"].unique()
    times = times[np.linspace(0, len(times) - 1, min(len(times), _MOST_MOMENTS), dtype=int)]
    history = recorded[recorded["seen"].isin(times)].groupby("modality")["weights"]
    return Section(
        TITLE,
        "Each neuron has the colour of the output that it drives at the end.",
        pictures=[Picture.drawn(_draw, snapshot, s, history.get_group(s.name)) for s in senses],
        moments=[f"after {seen:,} stimul{'us' if seen == 1 else 'i'}" for seen in times],
    )


def _draw(snapshot: Snapshot, sense: Sense, history: pd.Series, ax: Axes) -> Axes:
    view: Plane | Fields
    if sense.is_point:
        view = Plane(snapshot, sense, style.axes(ax), _MOST_POINTS)
        view.draw_frame()
        ax.update_datalim(view.project(sense.weights[view.neurons]))
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    else:
        view = Fields(snapshot, sense, ax, _MOST_FIELDS)
    for moment, weights in enumerate(history):
        artist = view.draw_weights(weights)
        artist.set_gid(f"moment-{moment}-{list(snapshot.senses).index(sense.name)}")
    return ax
