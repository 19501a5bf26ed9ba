"""A sheet of an Excel or OpenDocument workbook as text, so that it is read like the same table saved as CSV."""

import io
import re
import zipfile
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from marigraph.formats.options import ReadOptions, choose_name, name_key
from marigraph.formats.tables.layout import MOST_COLUMNS, MOST_TITLE_LINES, detect_layout
from marigraph.formats.units import WEATHER_KINDS
from marigraph.text import quoted
from marigraph_core.errors import InputError

LARGEST_WORKBOOK_BYTES = 10**9  # unpacked; a full sheet of times, levels and weather takes a quarter of that
ROWS_TO_SEARCH = MOST_TITLE_LINES + 50
LAST_MONTH = 12
FEWEST_DATES_OF_EACH_KIND = 10  # a title may hold a date or two
# A time is stored as a fraction of a day, so a column that was filled by a formula strays from the whole second.
ROUNDING_ERROR = timedelta(milliseconds=50)
_NUMERIC_DATE = re.compile(r"\s*\d\d?[/.-]\d\d?[/.-]\d\d")

Rows = Sequence[Sequence[object]]


def sheet_as_text(path: Path, content: bytes, options: ReadOptions) -> str:
    """Return a sheet's rows with tabs between cells. If no sheet is named, the one that holds the levels is taken.

    Raises:
        InputError: If the content is no workbook, if there is a choice of sheets, or if its dates are spoilt.
    """
    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if sum(member.file_size for member in archive.infolist()) > LARGEST_WORKBOOK_BYTES:
                    raise InputError(f"{path} unpacks to over 1 GB: save its levels as CSV.")
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = workbook.sheet_names
        if options.sheet is None:
            names = _sheets_to_choose_from(workbook, options)
        elif name_key(options.sheet) not in map(name_key, names) and len(names) == 1:
            raise InputError(f"{path} has only the sheet {quoted(names[0])}: leave out `sheet`.")
        rows = _rows(workbook, choose_name(path, "sheet", names, options.sheet, "sheet"))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is a zip archive, or a workbook that is damaged or locked: unpack it, or save it as CSV."
        ) from error
    _refuse_half_converted_dates(path, rows)
    return "\n".join(_lines(rows)) + "\n"


def _sheets_to_choose_from(workbook: CalamineWorkbook, options: ReadOptions) -> list[str]:
    """Return the sheets with a column of levels, or else those with any table of times, or else the first."""
    roles = {}
    for name in workbook.sheet_names:
        if layout := detect_layout(_lines(_rows(workbook, name, ROWS_TO_SEARCH))):
            roles[name] = {heading.role for heading in layout.headings}
    wanted_roles = set(WEATHER_KINDS) if options.weather_only else {"level", "distance", "range_mm"}
    likely = [name for name in roles if roles[name] & wanted_roles and not options.column]
    return likely or list(roles) or workbook.sheet_names[:1]


def _rows(workbook: CalamineWorkbook, name: str, most_rows: int | None = None) -> Rows:
    return workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False, nrows=most_rows)


def _refuse_half_converted_dates(path: Path, rows: Rows) -> None:
    """A spreadsheet that expects the month first takes 12/03 for 3 December, and leaves 13/03 as text."""
    for column in zip(*rows, strict=False):
        text_count = sum(isinstance(cell, str) and bool(_NUMERIC_DATE.match(cell)) for cell in column)
        if text_count < FEWEST_DATES_OF_EACH_KIND:
            continue
        days = [cell.day for cell in column if isinstance(cell, date)]
        if len(days) >= FEWEST_DATES_OF_EACH_KIND and max(days) <= LAST_MONTH:
            raise InputError(
                f"In {path}, only the dates up to the 12th are date cells, so the spreadsheet has probably swapped "
                "their day and month: give the file that the workbook was made from."
            )


def _lines(rows: Rows) -> list[str]:
    return ["\t".join(map(_cell_text, row[:MOST_COLUMNS])) for row in rows]


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime):
        return _without_rounding_error(value).isoformat(" ")
    if isinstance(value, time):
        return _without_rounding_error(datetime.combine(date.min, value)).time().isoformat()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):  # a time of day that is formatted as a duration
        return str(value)
    return " ".join(str(value).replace('"', "'").split())


def _without_rounding_error(moment: datetime) -> datetime:
    """Move a time to the whole second if it is that near, on either side."""
    later = moment + ROUNDING_ERROR
    return later.replace(microsecond=0) if later.microsecond < 2 * ROUNDING_ERROR.microseconds else moment
