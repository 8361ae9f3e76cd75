"""Read users' files into rows that line up across the modalities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from modalsim.errors import InputError, check_choice, unknown
from modalsim.stimuli.paired import ClassPairedData, PairedData
from modalsim.stimuli.readers import joining
from modalsim.stimuli.readers.joining import ABSENT, Join
from modalsim.stimuli.readers.places import Modalities, Place, places
from modalsim.stimuli.readers.sources import Source, from_array, from_folder, from_table, read_array
from modalsim.stimuli.readers.tables import read_table
from modalsim.stimuli.views import as_labels, frozen, missing_notes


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


def read_files(
    path: str | Path | None = None,
    modalities: Modalities | None = None,
    *,
    key: str | None = None,
    label: str | None = None,
    pairing: str | None = None,
    size: int | None = None,
    rate: int | None = None,
) -> Files:
    """Read tables, .npy files, and folders of images or sounds.

    With a table as `path`, `modalities` chooses columns: "body=mass,length*; blood=iso*".
    Otherwise it names files or folders: "body=body.csv:mass,length*; face=photos". A folder as
    `path` has a subfolder for each modality. Tables are joined by row, or by the column `key`;
    folders by file name, or with `pairing="class"` by their subfolders. `label` is a column or
    a .npy file, and serves scoring only. Images get `size` pixels a side, and sounds `rate`.
    """
    check_choice("pairing", pairing, [None, "name", "class"])
    found = places(path, modalities)
    sources = {
        name: _source(place, key, label, {"size": size, "rate": rate})
        for name, place in found.items()
    }
    _refuse_shared_columns(sources)
    _refuse_unused(sources, key=key, pairing=pairing, size=size, rate=rate)
    parts = list(sources.values())
    pairing = pairing or joining.pairing_of(parts)
    if pairing == "class":
        _refuse_unsorted(parts)
    join = _join(parts, pairing)
    if pairing == "name" and join.keys is not None:
        joining.refuse_unpaired(parts, join)
    return _assemble(sources, join, _labels(parts, join, label), key, pairing)


def read_files_like(
    metadata: Mapping[str, Any],
    path: str | Path | None = None,
    modalities: Modalities | None = None,
    key: str | None = None,
) -> Files:
    """Read new files as those were read that a model with this `metadata` learnt from.

    Columns are matched by name. Any of the modalities may be left out, and no file needs a
    partner. `key` defaults to the key that was used then.
    """
    columns, media = metadata.get("columns", {}), metadata.get("media", {})
    if path is not None and modalities is None and not Path(path).expanduser().is_dir():
        table = read_table(path)
        found = {
            name: Place(table.path)
            for name, own in columns.items()
            if any(table.find(column) is not None for column in own)
        }
        if not found:
            raise InputError(
                f"{path} has none of the model's columns, which are {columns}. "
                "Other files and folders need their modality's name, as in name=PATH."
            )
    else:
        found = places(path, modalities)
    tables = {place.path for place in found.values() if place.is_table}
    if key is None and tables and (earlier := metadata.get("key")) is not None:
        joins_files = len({place.path for place in found.values()}) > 1
        if joins_files or read_table(*tables).find(earlier) is not None:
            key = earlier

    sources = {}
    for name, place in found.items():
        if place.is_table and name in columns and not place.patterns:
            table = read_table(place.path)
            sources[name] = from_table(table, list(map(table.column, columns[name])), key, None)
        else:
            sources[name] = _source(place, key, None, media.get(name, {}))
    _refuse_shared_columns(sources)
    pairing = metadata.get("pairing", "name")
    return _assemble(sources, _join(list(sources.values()), pairing), None, key, pairing)


def _source(place: Place, key: str | None, label: str | None, media: Mapping[str, Any]) -> Source:
    if place.is_table:
        table = read_table(place.path)
        return from_table(table, table.matching(place.patterns or ["*"]), key, label)
    if place.path.is_dir():
        return from_folder(place.path, place.patterns, media)
    if place.patterns:
        raise InputError(f"{place.path} has no named columns to choose {place.patterns} from.")
    return from_array(place.path)


def _join(sources: Sequence[Source], pairing: str) -> Join:
    if all(source.keys is None for source in sources):
        return joining.by_row(sources)
    return joining.apart(sources) if pairing == "class" else joining.by_key(sources)


def _assemble(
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


def _labels(sources: Sequence[Source], join: Join, label: str | None) -> np.ndarray | None:
    """Each moment's label, from the first source that has one for it."""
    n = len(join.positions[0])
    if label is not None and str(label).lower().endswith(".npy"):
        return as_labels(read_array(label), n, f" in {label}")
    labels = np.full(n, None)
    # A label column that was asked for outranks subfolders.
    usable = [s.labels is not None and (label is None or not s.media) for s in sources]
    for source, positions, use in reversed(list(zip(sources, join.positions, usable, strict=True))):
        if use:
            own = np.array([*(source.labels or ()), None], dtype=object)[positions]
            labels = np.where(np.equal(own, np.array(None)), labels, own)
    if label is not None and not any(usable):
        names = [name for s in sources if s.columns for name in read_table(s.path).names]
        raise unknown("label column", label, names)
    return frozen(labels) if any(usable) else None


def _refuse_shared_columns(sources: Mapping[str, Source]) -> None:
    owners: dict[tuple[Path, str], str] = {}
    for name, source in sources.items():
        for column in source.columns or ():
            if (owner := owners.setdefault((source.path.resolve(), column), name)) != name:
                raise InputError(
                    f"The column {column!r} of {source.path} is in both {owner!r} and {name!r}. "
                    "Modalities that share a column agree for no reason; give it to one."
                )


def _refuse_unsorted(sources: Sequence[Source]) -> None:
    for source in sources:
        if not (source.media and source.labels and all(source.labels)):
            raise InputError(
                f"To be paired by class, every file of {source.path} must be in a subfolder "
                "that is named after its class."
            )


def _refuse_unused(sources: Mapping[str, Source], **options: Any) -> None:
    kinds = {source.media["kind"] for source in sources.values() if source.media}
    kinds |= {"folders"} if kinds else set()
    kinds |= {"tables" for source in sources.values() if source.columns}
    needs = {"key": "tables", "pairing": "folders", "size": "images", "rate": "sounds"}
    for option, value in options.items():
        if value is not None and needs[option] not in kinds:
            raise InputError(f"{option} applies to {needs[option]}, and there are none.")
