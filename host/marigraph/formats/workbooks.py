"""A sheet of an Excel or OpenDocument workbook as text, so that it is read like the same table saved as CSV."""

import io
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from marigraph.formats.options import choose_name, name_key
from marigraph.formats.tables.layout import MOST_COLUMNS, MOST_TITLE_LINES, detect_layout
from marigraph.text import quoted
from marigraph_core.errors import InputError

LARGEST_WORKBOOK_BYTES = 10**9  # unpacked; a full sheet of times, levels and weather takes a quarter of that
ROWS_TO_SEARCH = MOST_TITLE_LINES + 50


def sheet_as_text(path: Path, content: bytes, wanted_sheet: str | None) -> str:
    """Return a sheet's rows with tabs between cells. If no sheet is named, the one that holds a time series is taken.

    Raises:
        InputError: If the content is no workbook, or if there is a choice of sheets.
    """
    try:
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if sum(member.file_size for member in archive.infolist()) > LARGEST_WORKBOOK_BYTES:
                    raise InputError(f"{path} unpacks to over 1 GB: save its levels as CSV.")
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = workbook.sheet_names
        if wanted_sheet is None:
            names = [name for name in names if detect_layout(_lines(workbook, name, ROWS_TO_SEARCH))] or names[:1]
        elif name_key(wanted_sheet) not in map(name_key, names) and len(names) == 1:
            raise InputError(f"{path} has only the sheet {quoted(names[0])}: leave out `sheet`.")
        return "\n".join(_lines(workbook, choose_name(path, "sheet", names, wanted_sheet, "sheet"))) + "\n"
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is a zip archive, or a workbook that is damaged or locked: unpack it, or save it as CSV."
        ) from error


def _lines(workbook: CalamineWorkbook, name: str, most_rows: int | None = None) -> list[str]:
    rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False, nrows=most_rows)
    return ["\t".join(map(_cell_text, row[:MOST_COLUMNS])) for row in rows]


def _cell_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime):
        return value.isoformat(" ")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):  # a time of day that is formatted as a duration
        return str(value)
    return " ".join(str(value).replace('"', "'").split())
