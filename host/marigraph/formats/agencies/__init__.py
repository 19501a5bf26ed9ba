"""The text formats that agencies publish, each known by its content.

To add a format, write a function that takes a `TextFile` and list it in `READERS`. It returns:

- None, if the file is not in its format;
- a `TableLayout`, if the file is a table. That says what the headings do not (unit, zone, codes, flags), and the
  table reader does the rest. `gesla.py` and `meds.py` are short examples;
- a `FileSeries`, if it reads the values itself, as `jma.py` does.
"""

from collections.abc import Callable

from marigraph.formats.agencies import (
    bodc,
    bom,
    copernicus,
    gesla,
    ioc,
    jma,
    meds,
    noaa,
    psmsl,
    rijkswaterstaat,
    tad,
    uhslc,
    weatherlink,
)
from marigraph.formats.series import FileSeries
from marigraph.formats.tables.layout import TableLayout
from marigraph.formats.tables.text_file import TextFile
from marigraph_core.errors import InputError

Reader = Callable[[TextFile], TableLayout | FileSeries | None]


def _refuse_other_json(file: TextFile) -> None:
    if file.json is not None:
        raise InputError(f"{file.path} is JSON, but holds no levels from NOAA, the IOC or TAD: give a CSV file.")


# They are tried in this order. A file that none of them knows is read as a plain table.
READERS: tuple[Reader, ...] = (
    noaa.read_json,
    ioc.read_json,
    tad.read_json,
    _refuse_other_json,
    bodc.read_text,
    bom.read_monthly,
    gesla.read_text,
    jma.read_text,
    psmsl.read_text,
    rijkswaterstaat.read_dia,
    rijkswaterstaat.read_noos,
    uhslc.read_csv,
    uhslc.read_text,
    weatherlink.read_text,
    bom.read_hourly,
    copernicus.read_csv,
    meds.read_csv,
    noaa.read_csv,
    rijkswaterstaat.read_csv,
    tad.read_csv,
    ioc.read_text,
)
