"""The IOC's Sea Level Station Monitoring Facility: its table (as text, or as HTML named .xls) and its JSON."""

import re
from dataclasses import replace

from marigraph.formats.options import choose_name
from marigraph.formats.tables.headings import parse_heading
from marigraph.formats.tables.layout import TableLayout
from marigraph.formats.tables.text_file import TextFile


def read_text(file: TextFile) -> TableLayout | None:
    """The table has a column such as rad(m) for each sensor, and may have the title "Tide gauge at ..."."""
    layout = file.layout
    if not (layout and layout.headings[0].zone):
        return None
    if not any(re.fullmatch(r"\w{3}\(m\)", heading.text) for heading in layout.headings):
        return None
    if title := re.match(r'"?Tide gauge at ([^\t";]+)', file.first_line):
        layout.metadata["station"] = title[1].strip(" ,")
    return replace(layout, format="IOC")


def read_json(file: TextFile) -> TableLayout | None:
    """Each reading names its sensor. Batteries and switches are sensors too."""
    try:
        readings = [(row["stime"], row["slevel"], str(row["sensor"])) for row in file.json]
    except (KeyError, TypeError):
        return None
    if not readings:
        return None
    sensors = sorted({sensor for _, _, sensor in readings})
    if not file.options.column:
        sensors = [sensor for sensor in sensors if parse_heading(0, sensor).role == "level"] or sensors
    chosen = choose_name(file.path, "sensor", sensors, file.options.column, "column")
    rows = [(time, level) for time, level, sensor in readings if sensor == chosen]
    layout = file.replace_with_rows(["time", "level (m)"], rows)
    return replace(layout, format="IOC", zone="UTC", level_columns=(1,))
