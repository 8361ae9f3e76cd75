"""Find the public data sets that modalsim may not ship."""

import os
from pathlib import Path

from modalsim.errors import InputError


def find_files(data: str | Path | None, patterns: list[str], source: str) -> list[list[Path]]:
    """The files that match each pattern, under `data` or else under MODALSIM_DATA."""
    folder = data or os.environ.get("MODALSIM_DATA")
    advice = f"{source} Then pass that folder as data=, or set MODALSIM_DATA to it."
    if not folder:
        raise InputError(f"This environment needs data that modalsim does not ship. {advice}")
    found = [sorted(Path(folder).expanduser().glob(pattern), key=str) for pattern in patterns]
    for pattern, files in zip(patterns, found, strict=True):
        if not files:
            raise InputError(f"There is no {pattern} in {folder}. {advice}")
    return found
