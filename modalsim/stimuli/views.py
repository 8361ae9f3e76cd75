"""Check users' arrays and DataFrames, and keep them as read-only arrays of numbers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from modalsim.errors import InputError

Views = Mapping[str, Any] | Sequence[Any]


def named(views: Views) -> dict[str, Any]:
    """The views by name. Those of a list are called m0, m1, ..."""
    if isinstance(views, list | tuple) and views:
        return {f"m{i}": view for i, view in enumerate(views)}
    if isinstance(views, Mapping) and views:
        return dict(views)
    raise InputError(
        "views must be a list or dict with an array or DataFrame for each modality; "
        f"got {'an empty' if isinstance(views, Mapping | list | tuple) else 'a'} "
        f"{type(views).__name__}."
    )


def frozen(array: np.ndarray) -> np.ndarray:
    """Mark an array of ours read-only, so that copies of an environment share it."""
    array.flags.writeable = False
    return array


def as_rows(name: str, view: Any) -> np.ndarray:
    """A read-only array of floats that later changes to `view` do not reach."""
    if view is None:
        raise InputError(
            f"Modality {name!r} is None, which only predict allows. Leave it out, or fill the "
            "rows that lack it with NaN."
        )
    if isinstance(view, pd.DataFrame | pd.Series):
        rows = _frame_numbers(name, pd.DataFrame(view))
    else:
        rows = _array_numbers(name, view)
    if rows.ndim == 0 or rows.size == 0:
        raise InputError(f"Modality {name!r} must have rows and columns; got shape {rows.shape}.")
    if rows.ndim == 1:
        rows = rows.reshape(-1, 1)
    if np.isinf(rows).any():
        row = np.argwhere(np.isinf(rows))[0, 0]
        raise InputError(f"Modality {name!r} is infinite in row {row}. Mark a gap with NaN.")
    return frozen(rows)


def as_labels(labels: Any, rows: int, whose: str = "") -> np.ndarray:
    """A label for each row, with None where it is unknown."""
    given = np.array(labels, dtype=object)
    if given.shape not in [(rows,), (rows, 1)]:
        raise InputError(
            f"labels{whose} must have one entry for each of the {rows:,} rows; "
            f"got shape {given.shape}."
        )
    values = pd.Series(given.ravel(), dtype=object)
    if values.isna().any():
        return frozen(np.where(values.isna(), np.array(None), values))
    return frozen(values.infer_objects().to_numpy(copy=True))


def classes_of(labels: np.ndarray) -> tuple[Any, ...]:
    return in_order(set(labels.tolist()) - {None})


def in_order(classes: Iterable[Any]) -> tuple[Any, ...]:
    """Numbers before text, each sorted."""
    return tuple(sorted(classes, key=lambda label: (isinstance(label, str), label)))


def describe(views: Mapping[str, Any], rows: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """An environment's metadata: the DataFrames' column names, and what is missing."""
    columns = {
        name: [str(column) for column in view.columns]
        for name, view in views.items()
        if isinstance(view, pd.DataFrame)
    }
    return {"columns": columns, "notes": missing_notes(rows)}


def missing_notes(views: Mapping[str, np.ndarray]) -> list[str]:
    notes = []
    for name, rows in views.items():
        gaps = np.isnan(rows).reshape(len(rows), -1).mean(axis=1)
        absent, partial = np.sum(gaps > 0.5), np.sum((gaps > 0) & (gaps <= 0.5))
        if absent:
            notes.append(f"{name}: absent from {absent:,} of {len(rows):,} rows.")
        if partial:
            notes.append(f"{name}: missing values filled in for {partial:,} of {len(rows):,} rows.")
    return notes


def _array_numbers(name: str, view: Any) -> np.ndarray:
    try:
        array = np.asanyarray(view)
    except ValueError:
        raise InputError(f"The rows of modality {name!r} must all have one shape.") from None
    if array.dtype.kind not in "biuf":
        if array.ndim not in (1, 2) or array.dtype.kind not in "OU":
            raise InputError(
                f"Modality {name!r} must be a dense array of real numbers; "
                f"got {type(view).__name__} of {array.dtype}."
            )
        return _frame_numbers(name, pd.DataFrame(array))
    if array.dtype.kind == "f" and array.flags.owndata and not array.flags.writeable:
        return array
    floats = array.astype(np.result_type(array.dtype, np.float32), order="C")
    return np.asarray(np.ma.filled(floats, np.nan))


def _frame_numbers(name: str, frame: pd.DataFrame) -> np.ndarray:
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"Modality {name!r} has more than one column named {repeated!r}.")
    rows = np.empty(frame.shape)
    for i, (column, cells) in enumerate(frame.items()):
        if cells.dtype.kind not in "biuf":
            cells = cells.astype(object)  # Dates would otherwise pass as nanoseconds.
        numbers = pd.to_numeric(cells, errors="coerce")
        if (text := cells[numbers.isna() & cells.notna()]).size:
            raise InputError(
                f"Modality {name!r}, column {column!r}, row {text.index[0]}: "
                f"expected a number; got {text.iloc[0]!r}."
            )
        rows[:, i] = numbers.to_numpy(dtype=float, na_value=np.nan)
    return rows
