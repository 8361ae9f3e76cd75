"""A table from a CSV, TSV, xlsx or Parquet file, with columns found by name or pattern."""

import csv
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from modalsim.errors import GIB, InputError, check_size, unknown
from modalsim.stimuli.readers.caching import file_cache
from modalsim.stimuli.readers.cells import TEXT, CellError, decimal_mark, numbers
from modalsim.stimuli.readers.sheets import HEAD, as_grid, delimited_rows, workbook_rows

_INDEX_NAME = re.compile(r"unnamed: \d+(\.\d+)?|index|level \d+")


@dataclass(frozen=True, eq=False)
class Table:
    """Columns are addressed by position, since a file may repeat a name."""

    path: Path
    names: list[str]
    columns: list[np.ndarray]
    row_numbers: np.ndarray
    empty_rows: np.ndarray
    decimal_mark: str | None = "."
    index_columns: Collection[int] = ()
    _parsed: dict[int, np.ndarray] = field(default_factory=dict)

    def find(self, name: str) -> int | None:
        """The column of that name; failing that, the one that differs only in case and spaces."""
        for spelling in (str, _folded):
            wanted = spelling(name)
            found = [i for i, own in enumerate(self.names) if spelling(own) == wanted]
            if len(found) > 1:
                raise InputError(f"{self.path} has {len(found)} columns named {name!r}.")
            if found:
                return found[0]
        return None

    def column(self, name: str) -> int:
        if (found := self.find(name)) is None:
            raise unknown(f"column of {self.path}:", name, self.names)
        return found

    def matching(self, patterns: Iterable[str]) -> list[int]:
        """The columns that names and patterns choose. No pattern matches an index column."""
        chosen = []
        for pattern in patterns:
            # Brackets hold units far more often than they are meant as a set of characters.
            wanted = _folded(pattern).replace("[", "[[]")
            is_pattern = set(pattern) & set("*?") and pattern not in self.names
            found = [
                i
                for i, name in enumerate(self.names)
                if is_pattern and fnmatchcase(_folded(name), wanted) and not self._is_index(i)
            ]
            chosen += found or [self.column(pattern)]
        return list(dict.fromkeys(chosen))

    def values(self, columns: list[int]) -> np.ndarray:
        """The columns' numbers, side by side."""
        values = np.column_stack([self._numbers(column) for column in columns])
        last = np.flatnonzero(~self.empty_rows)[-1]
        if _is_total(values[last], np.nan_to_num(values[:last])):
            raise InputError(
                f"{self.path}, row {self.row_numbers[last]}: this is the sum of the rows above, "
                "not a measurement. Remove it."
            )
        return values

    def texts(self, column: int) -> list[str]:
        """The cells as text. Whole numbers read alike whether or not they were saved as 1.0."""
        cells = self.columns[column].astype(TEXT).tolist()
        return [unicodedata.normalize("NFC", re.sub(r"^(-?\d+)\.0$", r"\1", c)) for c in cells]

    def where(self, column: int, position: int) -> str:
        return f"{self.path}, column {self.names[column]!r}, row {self.row_numbers[position]}"

    def _numbers(self, column: int) -> np.ndarray:
        if column not in self._parsed:
            try:
                values = numbers(self.columns[column], self.decimal_mark)
                if np.isinf(values).any():
                    raise CellError(np.isinf(values).argmax(), "the value is infinite")
            except CellError as error:
                position, reason = error.args
                raise InputError(f"{self.where(column, position)}: {reason}.") from None
            self._parsed[column] = values
        return self._parsed[column]

    def _is_index(self, column: int) -> bool:
        name = _folded(self.names[column])
        if column in self.index_columns or not _INDEX_NAME.fullmatch(name):
            return column in self.index_columns
        # A column called "index" may be a measurement, unless it numbers the rows.
        cells = [cell for cell in self.texts(column) if cell]
        numbers_rows = all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)
        return name.startswith("unnamed") or numbers_rows


@file_cache
def read_table(path: Path) -> Table:
    suffix = path.suffix.lower()
    if suffix in {".xls", ".ods", ".numbers", ".gz", ".zip", ".npz", ".json"} or path.is_dir():
        raise InputError(f"A table must be a CSV, TSV, xlsx or Parquet file; got {path}.")
    try:
        table = _read_parquet(path) if suffix in {".parquet", ".pq"} else _read_sheet(path)
    except (InputError, PermissionError):
        raise
    except (
        *(OSError, ValueError, KeyError, SyntaxError),
        *(csv.Error, zipfile.BadZipFile, zlib.error),
    ) as error:
        raise InputError(f"Cannot read the table {path}: {error}") from None
    if table.empty_rows.all():
        raise InputError(f"{path} has no rows below its header.")
    return table


def _read_sheet(path: Path) -> Table:
    if path.suffix.lower() in {".xlsx", ".xlsm"}:
        rows, delimiter = workbook_rows(path), ""
    else:
        rows, delimiter = delimited_rows(path)
    header, row_numbers, cells = as_grid(path, rows)
    sample = cells[:HEAD].ravel()[:20_000].tolist()
    mark = decimal_mark(sample) or _implied_mark(sample, delimiter)
    names = [name or f"Unnamed: {i}" for i, name in enumerate(header)]
    return Table(path, names, list(cells.T), row_numbers, (cells == "").all(axis=1), mark)


def _implied_mark(cells: list[str], delimiter: str) -> str | None:
    """Semicolons separate cells where commas mark decimals."""
    has_commas = any(re.fullmatch(r"[-+]?\d+,\d+", cell) for cell in cells)
    return "," if delimiter == ";" and has_commas else None


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        n, width = file.metadata.num_rows, file.metadata.num_columns
        check_size(f"The {n:,} rows and {width:,} columns of {path}", 16 * n * width, 2 * GIB)
        frame = file.read().to_pandas()
    levels = frame.index.nlevels
    frame = frame.reset_index(allow_duplicates=True, names=_index_names(frame.index))
    return Table(
        path,
        names=[str(name).strip() for name in frame.columns],
        columns=[_typed_or_text(cells) for _, cells in frame.items()],
        row_numbers=np.arange(1, n + 1),
        empty_rows=np.zeros(n, dtype=bool),
        index_columns=range(levels),
    )


def _index_names(index: pd.Index) -> list[str]:
    return [f"Unnamed: {i}" if name is None else name for i, name in enumerate(index.names)]


def _typed_or_text(cells: pd.Series) -> np.ndarray:
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
        return cells.to_numpy()
    texts = cells.astype(object).where(cells.notna(), "").map(str)
    return np.strings.strip(np.array(texts.tolist(), dtype=TEXT))


def _is_total(row: np.ndarray, above: np.ndarray) -> bool:
    if len(above) < 10 or not (np.abs(row) > 2 * np.abs(above).max(axis=0)).any():
        return False
    return bool(np.all(np.isclose(row, above.sum(axis=0), rtol=1e-3) | np.isnan(row)))


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).strip().casefold())
