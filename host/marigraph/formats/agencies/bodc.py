"""The British Oceanographic Data Centre's yearly and monthly text files.

Site:              Dover
Datum information: The data refer to Admiralty Chart Datum (ACD)
  Cycle    Date      Time    ASLVBG02   Residual
 Number yyyy mm dd hh mi ssf         f          f
     1) 2013/01/01 00:00:00     5.912M     0.133M
"""

import re

from marigraph.formats.tables.layout import SPACES, FlagRule, TableLayout, parse_headings, split
from marigraph.formats.tables.text_file import TextFile
from marigraph_core.quality import Flag

_HEADER = re.compile(r'[\s",;]*Cycle(\W+)Date\W+Time\W', re.IGNORECASE)
_FIELDS = {"site": "station", "latitude": "latitude", "longitude": "longitude", "datum information": "datum"}


def read_text(file: TextFile) -> TableLayout | None:
    """The marks after the levels are read by the table reader, which knows them in any file."""
    number = next((number for number, line in enumerate(file.lines[:40]) if _HEADER.match(line)), None)
    if number is None:
        return None
    separator = next((candidate for candidate in "\t;," if candidate in file.lines[number]), SPACES)
    names = split(file.lines[number], separator)
    start = next((later for later, line in enumerate(file.lines) if later > number and re.search(r"\d", line)), None)
    if start is None:
        raise file.no_rows()
    layout = TableLayout(separator, start, len(names), parse_headings(names), "BODC", unit="m", zone="UTC")
    layout.missing = (-99,)
    layout.flag_rule = FlagRule((1,), lambda _: Flag.GOOD)  # for the rows of a block in which none has a mark
    for heading in layout.headings:
        if heading.name.startswith("aslv"):  # the BODC's codes for sea level, one for each sensor
            layout.set_role(heading.index, "level")
    for line in file.lines[:number]:
        label, _, value = line.partition(":")
        if name := _FIELDS.get(label.strip(' "').lower()):
            # Of "The data refer to Admiralty Chart Datum (ACD)", the short name is kept.
            layout.metadata[name] = re.sub(r"^The data refer to .*\((\w+)\)$", r"\1", value.strip(' \t",;'))
    return layout
