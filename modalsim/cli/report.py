"""`modalsim report` and `modalsim reproduce`: pages of results."""

from pathlib import Path
from typing import Annotated

import typer

import modalsim


def report(
    folder: Annotated[Path, typer.Argument(help="The folder of a run, a fit or a sweep.")],
    out: Annotated[
        Path | None, typer.Option(help="The HTML file. Left out, it goes in the folder.")
    ] = None,
) -> None:
    """Turn a result folder into one HTML page."""
    print(f"Wrote {modalsim.report(folder, out)}")
