"""One self-contained HTML page of text, tables and figures. All text is escaped, and the page runs no script."""

import base64
import io
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd

from marigraph_core import __version__
from marigraph_core.files import whole_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class Report:
    """Add parts in reading order, then `write`. A `banner` stays in view however far the page is scrolled."""

    title: str
    subtitle: str = ""
    banner: str = ""
    _parts: list[dict[str, Any]] = field(default_factory=list, init=False, repr=False)

    def heading(self, text: str, level: int = 2) -> None:
        """Headings of level 2 make the page's contents."""
        self._parts.append({"kind": "heading", "text": text, "level": level, "anchor": f"part-{len(self._parts)}"})

    def text(self, text: str) -> None:
        """Add a paragraph."""
        self._parts.append({"kind": "text", "text": text})

    def warning(self, text: str) -> None:
        """Add a paragraph that stands out."""
        self._parts.append({"kind": "warning", "text": text})

    def items(self, lines: list[str]) -> None:
        """Add a list with bullets."""
        self._parts.append({"kind": "items", "lines": lines})

    def code(self, text: str) -> None:
        """Add text whose spacing is kept."""
        self._parts.append({"kind": "code", "text": text})

    def table(self, table: pd.DataFrame, caption: str = "", formats: Mapping[str, str] | None = None) -> None:
        """`formats` holds a format spec for any column, such as ".1f". The index is shown if it has a name."""
        if any(table.index.names):
            table = table.reset_index()
        specs = [(formats or {}).get(name, "") for name in table.columns]
        rows = [[_cell(*pair) for pair in zip(row, specs, strict=True)] for row in table.itertuples(index=False)]
        numeric = [pd.api.types.is_numeric_dtype(kind) for kind in table.dtypes]
        self._parts.append(
            {"kind": "table", "caption": caption, "header": list(table.columns), "rows": rows, "numeric": numeric}
        )

    def figure(self, figure: "Figure", caption: str) -> None:
        """Embed the figure as it now stands. The caption is also its alternative text."""
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=110)
        self._parts.append({"kind": "figure", "caption": caption, "png": base64.b64encode(picture.getvalue()).decode()})

    def extend(self, other: "Report") -> None:
        """Add all the parts of another report."""
        for part in other._parts:
            self._parts.append(part | {"anchor": f"part-{len(self._parts)}"})

    def html(self) -> str:
        """Return the whole page."""
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        template = environment.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
        return template.render(report=self, parts=self._parts, version=__version__)

    def write(self, path: str | Path) -> None:
        """Save the page, whole or not at all."""
        with whole_file(Path(path)) as scratch:
            scratch.write_text(self.html(), encoding="utf-8")


def _cell(value: Any, spec: str) -> str:
    if pd.isna(value):
        return ""
    if not spec and isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        spec = ".4g" if abs(float(value)) < 1e4 else ",.0f"
    return format(value, spec)
