"""The JRC's TAD server, to which IDSL gauges report: its CSV and its JSON."""

import re
from dataclasses import replace

from marigraph.formats.tables.layout import TableLayout
from marigraph.formats.tables.text_file import TextFile

LEVEL_INPUT = "inp1"


def read_csv(file: TextFile) -> TableLayout | None:
    """The first column has times such as 14 Mar 2024 23:00:00, and the second has the level."""
    layout = file.layout
    if layout is None or layout.headings[0].text != "Time(UTC)":
        return None
    if not re.match(r"\d\d [A-Z][a-z]{2} \d{4} ", file.lines[layout.start]):
        return None
    return replace(layout, format="TAD", level_columns=(1,), unit="m", trust_names=False)


def read_json(file: TextFile) -> TableLayout | None:
    """Each reading has a `Timestamp`, and `Values` by input."""
    try:
        rows = [(row["Timestamp"], row["Values"].get(file.options.column or LEVEL_INPUT)) for row in file.json]
    except (KeyError, TypeError, AttributeError):
        return None
    if not rows:
        return None
    layout = file.replace_with_rows(["time", "level (m)"], rows)
    return replace(layout, format="TAD", zone="UTC", level_columns=(1,))
