"""CSV from Fisheries and Oceans Canada (MEDS): lines such as "Datum,CD", and then Obs_date,SLEV(metres)."""

import re
from dataclasses import replace

from marigraph.formats.tables.layout import TableLayout, split
from marigraph.formats.tables.text_file import TextFile

# These abbreviations mean other zones elsewhere in the world, so only this format knows them.
_CANADIAN_ZONES = {
    "NST": "-03:30",
    "NDT": "-02:30",
    "AST": "-04:00",
    "ADT": "-03:00",
    "EST": "-05:00",
    "EDT": "-04:00",
    "CST": "-06:00",
    "CDT": "-05:00",
    "MST": "-07:00",
    "MDT": "-06:00",
    "PST": "-08:00",
    "PDT": "-07:00",
}


def read_csv(file: TextFile) -> TableLayout | None:
    """The table reader has found the station, the datum and a zone of UTC already."""
    layout = file.layout
    if layout is None or not {"obs date", "slev"} <= set(file.column_names):
        return None
    titles = (split(line, layout.separator) for line in file.lines[: layout.start])
    fields = {re.sub("[^a-z]", "", cells[0].lower()): cells[1] for cells in titles if len(cells) > 1}
    layout.metadata["latitude"] = fields.get("latitudedecimaldegrees")
    if longitude_west := fields.get("longitudedecimaldegrees"):
        layout.metadata["longitude"] = "-" + longitude_west.lstrip("-")
    zone = layout.zone or _CANADIAN_ZONES.get(fields.get("timezone", "").upper())
    return replace(layout, format="MEDS", unit="m", zone=zone)
