"""The modalities' rows once they are joined, and what a model makes of each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modalsim.stimuli.paired import ClassPairedData, PairedData
from modalsim.stimuli.readers.joining import ABSENT, Join
from modalsim.stimuli.readers.sources import Source
from modalsim.stimuli.views import frozen, missing_notes


@dataclass(frozen=True, eq=False)
class Files:
    """What was read: for each modality an array with a row for each moment, NaN where absent."""

    views: dict[str, np.ndarray]
    keys: list[str] | None
    """Each row's key or file name, if the rows have any."""
    labels: np.ndarray | None
    metadata: dict[str, Any]
    """The notes, and all that `read_files_like` needs to read other files the same way."""

    def environment(self, holdout: float = 0.0, split: int = 0) -> PairedData | ClassPairedData:
        """The environment that presents these rows."""
        world: PairedData | ClassPairedData
        if self.metadata["pairing"] == "class" and self.labels is not None:
            own = {name: ~np.isnan(v).reshape(len(v), -1)[:, 0] for name, v in self.views.items()}
            views = {name: frozen(self.views[name][rows]) for name, rows in own.items()}
            labels = {name: self.labels[rows] for name, rows in own.items()}
            world = ClassPairedData(views, labels, holdout, split)
        else:
            world = PairedData(self.views, self.labels, holdout, split)
        world.metadata = self.metadata
        return world

    def assignments(self, model: Any) -> pd.DataFrame:
        """Each row's class by each modality alone and "together"; -1 where there is no data."""
        classes = {name: model.predict({name: rows}) for name, rows in self.views.items()}
        frame = pd.DataFrame({**classes, "together": model.predict(self.views)})
        if self.keys is not None:
            frame.insert(0, self.metadata["key"] or "file", self.keys, allow_duplicates=True)
        return frame


def align(
    sources: Mapping[str, Source],
    join: Join,
    labels: np.ndarray | None,
    key: str | None,
    pairing: str,
) -> Files:
    views, notes = {}, []
    for (name, source), positions in zip(sources.items(), join.positions, strict=True):
        rows = source.rows[positions]
        rows[positions == ABSENT] = np.nan
        views[name] = frozen(rows)
        notes += source.notes
        if skipped := len(source.rows) - np.sum(positions != ABSENT):
            notes.append(f"{source.path}: skipped empty rows: {skipped:,}.")
    if pairing == "class":
        notes.append("The files are paired by class, as their subfolders give it.")
        notes += missing_notes({name: source.rows for name, source in sources.items()})
    else:
        notes += missing_notes(views)
    metadata = {
        "columns": {name: source.columns for name, source in sources.items() if source.columns},
        "media": {name: source.media for name, source in sources.items() if source.media},
        "key": key,
        "pairing": pairing,
        "notes": list(dict.fromkeys(notes)),
    }
    return Files(views, join.keys, labels, metadata)
