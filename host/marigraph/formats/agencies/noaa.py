"""NOAA CO-OPS: the website's CSV, the API's CSV and JSON, and one-minute tsunami files.

The API's files do not repeat the unit, zone and datum that the request chose, so the user is asked.
"""

import re
from dataclasses import replace

from marigraph.formats.tables.layout import FlagRule, TableLayout
from marigraph.formats.tables.text_file import TextFile
from marigraph_core.quality import Flag

FORMAT = "NOAA CO-OPS"


def read_csv(file: TextFile) -> TableLayout | None:
    """Know each kind of file by its headings."""
    layout = file.layout
    names = file.column_names
    if layout is None:
        return None
    if "verified" in names and "preliminary" in names:
        level_columns = (names.index("verified"), names.index("preliminary"))
        return replace(
            layout, format=FORMAT, level_columns=level_columns, flag_rule=FlagRule(level_columns[:1], _website_flag)
        )
    if "1min" in names and "6min" in names:
        return replace(layout, format=f"{FORMAT} tsunami", level_columns=(names.index("1min"),), trust_names=False)
    if names[:2] in (["date time", "water level"], ["date time", "prediction"]):
        if names[4:8] == ["f", "r", "l", "quality"]:
            layout.flag_rule = FlagRule((7, 3, 4, 5, 6), _api_flag)
        return replace(layout, format=FORMAT)
    return None


def read_json(file: TextFile) -> TableLayout | None:
    """Each reading has the time `t` and the value `v`, and perhaps the quality `q` and the flags `f`."""
    try:
        readings = file.json.get("predictions") or file.json["data"]
        rows = [(row["t"], row["v"], row.get("q", ""), row.get("f", "")) for row in readings]
        station = file.json.get("metadata", {})
        metadata = {"station": station.get("name"), "latitude": station.get("lat"), "longitude": station.get("lon")}
    except (KeyError, TypeError, AttributeError):
        return None
    level_name = "prediction" if "predictions" in file.json else "water level"
    layout = file.replace_with_rows(["date time", level_name, "quality", "flags"], rows)
    if any(quality for _, _, quality, _ in rows):
        layout.flag_rule = FlagRule((2, 3), lambda quality, flags: _api_flag(quality, *flags.split(",")))
    return replace(layout, format=FORMAT, metadata=metadata)


def _website_flag(verified_level: str) -> Flag:
    return Flag.GOOD if re.search(r"\d", verified_level) else Flag.NOT_EVALUATED


def _api_flag(quality: str, inferred: str = "", *exceeded_limits: str) -> Flag:
    """A verified level is suspect if it was inferred, and a preliminary one if it failed an automatic test."""
    if quality.lower() == "v":
        return Flag.SUSPECT if inferred == "1" else Flag.GOOD
    return Flag.SUSPECT if "1" in exceeded_limits else Flag.NOT_EVALUATED
