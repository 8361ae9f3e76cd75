"""The parts of a page, and the one file that they become."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import matplotlib as mpl
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from modalsim.errors import InputError

_SIGNATURE = b'<meta name="generator" content="modalsim">'
_MOST_ROWS = 300


@dataclass
class Picture:
    svg: Markup
    caption: str

    @classmethod
    def of(cls, figure: Figure, caption: str = "") -> "Picture":
        """Text stays text, which Matplotlib escapes and the browser draws in its own fonts."""
        drawn = io.StringIO()
        settings: Any = {
            "svg.fonttype": "none",
            "svg.image_inline": True,
            "svg.hashsalt": "modalsim",
            "image.composite_image": False,
        }
        with mpl.rc_context(settings), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            figure.savefig(drawn, format="svg", dpi=130, metadata=unsigned)
        svg = drawn.getvalue()
        return cls(Markup(svg[svg.index("<svg") :]), caption)

    @classmethod
    def drawn(
        cls, plot: Callable[..., Axes], *arguments: Any, caption: str = "", **options: Any
    ) -> "Picture":
        """What one of the functions of `modalsim.plot` draws."""
        figure = Figure((6, 3.9), layout="constrained")
        plot(*arguments, **options, ax=figure.add_subplot())
        return cls.of(figure, caption)


@dataclass
class Table:
    header: list[str]
    rows: list[list[str]]
    caption: str

    @classmethod
    def of(cls, frame: pd.DataFrame, caption: str = "") -> "Table":
        if len(frame) > _MOST_ROWS:
            caption += f" The first {_MOST_ROWS} of {len(frame):,} rows."
        rows = frame.head(_MOST_ROWS).astype(object).itertuples(index=False)
        return cls(list(map(str, frame)), [list(map(cell, row)) for row in rows], caption)

    @classmethod
    def listing(cls, values: Mapping[str, Any], caption: str) -> "Table":
        return cls([], [[name, cell(value)] for name, value in values.items()], caption)


@dataclass
class Section:
    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()
    moments: list[str] = field(default_factory=list)
    """The labels of a slider. Its position 3 shows the artists whose gid starts "moment-3-"."""


@dataclass
class Page:
    title: str
    summary: str
    sections: Sequence[Section]

    def write(self, path: Path) -> None:
        loader = jinja2.FileSystemLoader(Path(__file__).parent)
        templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
        html = templates.get_template("page.html.jinja").render(page=self)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(html, encoding="utf-8")


def check_replaceable(path: Path) -> None:
    """An earlier report gives way to a new one. Nothing else does."""
    if path.exists() and not (path.is_file() and _SIGNATURE in _beginning(path)):
        raise InputError(f"{path} exists and is not a report of modalsim. Choose another file.")


def _beginning(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(500)


def cell(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name}: {cell(item)}" for name, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(cell, value))
    if pd.isna(value):
        return ""
    if isinstance(value, float | np.floating):
        return f"{value:,.10g}"
    return str(value)


def with_interval(table: pd.DataFrame, value: str, stem: str, form: str = ".3f") -> list[str]:
    """Estimates as text, such as "0.960 (0.936 to 0.975)", from a summary's columns."""

    def show(estimate: float, low: float, high: float) -> str:
        shown = "" if np.isnan(estimate) else f"{estimate:{form}}"
        interval = f"({low:{form}} to {high:{form}})".replace(" ", "\N{NO-BREAK SPACE}")
        return f"{shown} {interval}" if np.isfinite(low) else shown

    return [show(*row) for row in table[[value, f"{stem}_low", f"{stem}_high"]].to_numpy(float)]
