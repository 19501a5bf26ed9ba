"""Reading the field's files, and writing ours.

reader      read(): open each file, join them, apply corrections, take the period, add weather
opening     tells a file's container by its first bytes: gzip, workbook, HTML, NetCDF or text
agencies/   one small reader for each agency's text format, all listed in `agencies.READERS`
tables/     any text table: finds its layout and columns, and reads it in blocks
netcdf_in   CF and Copernicus NetCDF
series      what each of those returns, turned into a DataFrame in our units and flags
writer      write(): CSV or NetCDF
"""

from marigraph.formats.reader import notes, read, read_weather
from marigraph.formats.writer import PLACE, check_table_suffix, write

__all__ = ["PLACE", "check_table_suffix", "notes", "read", "read_weather", "write"]
