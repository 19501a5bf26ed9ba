"""Opening one file. Its first bytes tell its container; text then goes to the agencies' readers or the table reader."""

import gzip
import html
import io
import re
import zlib
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from marigraph.formats.agencies import READERS
from marigraph.formats.options import ReadOptions
from marigraph.formats.paths import unreadable
from marigraph.formats.series import FileSeries
from marigraph.formats.tables.layout import find_layout
from marigraph.formats.tables.reader import read_table
from marigraph.formats.tables.text_file import LARGEST_FILE_BYTES, TextFile, too_large
from marigraph_core.errors import InputError

LARGEST_UNPACKED_BYTES = 10**9  # of a gzipped NetCDF file or workbook, which is held in memory
GZIP_MAGIC = b"\x1f\x8b"
NETCDF_MAGIC = (b"\x89HDF", b"CDF\x01", b"CDF\x02", b"CDF\x05")
WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # a zip file (.xlsx, .ods), or a compound file (.xls)


def read_file(path: Path, options: ReadOptions) -> FileSeries:
    """Read one file of any format, or raise InputError."""
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise too_large(path)
        with ExitStack() as stack:
            file = stack.enter_context(path.open("rb"))
            if not file.peek(4).startswith(GZIP_MAGIC):
                return _read_content(path, file, file.peek(4), options, is_packed=False)
            unpacked = stack.enter_context(gzip.GzipFile(fileobj=file))
            return _read_content(path, unpacked, unpacked.peek(4), options, is_packed=True)  # type: ignore[arg-type]
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a gzip file that is damaged or cut short: fetch it again.") from error
    except OSError as error:
        raise unreadable(path, error) from error


def _read_content(path: Path, file: IO[bytes], start: bytes, options: ReadOptions, is_packed: bool) -> FileSeries:
    if start.startswith(NETCDF_MAGIC):
        from marigraph.formats.netcdf_in import read_netcdf

        return read_netcdf(path, options, _whole_content(path, file) if is_packed else None)
    if start.startswith(WORKBOOK_MAGIC):
        from marigraph.formats.workbooks import sheet_as_text

        text = sheet_as_text(path, _whole_content(path, file), options)
        return _read_text(TextFile(path, io.StringIO(text), options))
    with io.TextIOWrapper(file, "utf-8-sig", errors="replace") as stream:
        return _read_text(TextFile(path, stream, options))


def _whole_content(path: Path, file: IO[bytes]) -> bytes:
    content = bytearray()
    while block := file.read(2**24):
        content += block
        if len(content) > LARGEST_UNPACKED_BYTES:
            raise InputError(f"{path} holds over {LARGEST_UNPACKED_BYTES // 10**9} GB: unpack it, or give it as CSV.")
    return bytes(content)


def _read_text(file: TextFile) -> FileSeries:
    if not file.first_line:
        raise InputError(f"{file.path} is empty: download or export it again.")
    if file.first_line.startswith("<"):
        file.replace_text(_html_table_as_text(file))
    for reader in READERS:
        found = reader(file)
        if found is not None:
            return found if isinstance(found, FileSeries) else read_table(file, found)
    return read_table(file, find_layout(file.path, file.lines))


def _html_table_as_text(file: TextFile) -> str:
    """Return the rows of a page's tables, with tabs between cells. The IOC's ".xls" download is such a page."""
    page = " ".join(file.whole_text().split())
    start = re.search(r"(?i)<table\b", page)
    if not start:
        raise InputError(f"{file.path} is a web page or XML: download the data as CSV or JSON.")
    tables, end_tag, _ = re.sub(r"(?i)</table>", "</table>", page[start.start() :]).rpartition("</table>")
    if not end_tag:
        raise InputError(f"{file.path} is an HTML table that is cut short: download it again.")
    text = re.sub(r"(?i)<tr\b[^<>]*>", "\n", tables)
    text = re.sub(r"(?i)<t[dh]\b[^<>]*>", "\t", text)
    text = re.sub(r"<[^<>]*>", "", text)
    return re.sub(r"(?m)^ *\t", "", html.unescape(text)) + "\n"
