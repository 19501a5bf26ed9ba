"""GESLA's text files: a header of comments, then the date, time, level, quality flag and use-in-analysis flag."""

import re

from marigraph.formats.tables.layout import SPACES, FlagRule, TableLayout, parse_headings
from marigraph.formats.tables.text_file import TextFile
from marigraph_core.quality import Flag

_FIELDS = {"SITE NAME": "station", "DATUM INFORMATION": "datum", "LATITUDE": "latitude", "LONGITUDE": "longitude"}
_FLAGS = {
    "1": Flag.GOOD,
    "2": Flag.SUSPECT,  # interpolated
    "3": Flag.REJECTED,  # doubtful
    "4": Flag.REJECTED,
    "5": Flag.MISSING,
}


def read_text(file: TextFile) -> TableLayout | None:
    """Know the file by its first line, and take the station and the missing-value code from its header."""
    if not re.match(r"# *FORMAT VERSION", file.first_line):
        return None
    start = next((number for number, line in enumerate(file.lines) if line.strip() and line[0] != "#"), None)
    if start is None:
        raise file.no_rows()

    def stated(label: str) -> str:
        prefix = f"# {label} "
        return next((line.removeprefix(prefix).strip() for line in file.lines[:start] if line.startswith(prefix)), "")

    headings = parse_headings(["date", "time", "level (m)", "quality", "use"])
    layout = TableLayout(SPACES, start, len(headings), headings, "GESLA", flag_rule=FlagRule((3, 4), _flag))
    layout.metadata = {name: stated(label) for label, name in _FIELDS.items()}
    if re.fullmatch(r"(?i)unspecified|unknown", layout.metadata["datum"]):
        del layout.metadata["datum"]
    # The user is asked for any zone but UTC, because the few such files are known to state theirs wrongly.
    layout.zone = "UTC" if re.fullmatch(r"0(\.0*)?", stated("TIME ZONE HOURS")) else None
    layout.missing = tuple(map(float, re.findall(r"^-?\d+\.?\d*", stated("NULL VALUE"))))
    return layout


def _flag(quality: str, use: str) -> Flag:
    flag = _FLAGS.get(quality, Flag.NOT_EVALUATED)
    return Flag.REJECTED if use == "0" and flag != Flag.MISSING else flag
