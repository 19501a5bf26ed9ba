"""Text exported by Davis's WeatherLink. Two header rows name each column together, and no unit or zone is stated."""

from itertools import zip_longest

from marigraph.formats.tables.layout import SPACES, TableLayout, parse_headings, split
from marigraph.formats.tables.text_file import TextFile

_WANTED_COLUMNS = ("Temp Out", "Out Hum", "Wind Speed", "Wind Dir", "Hi Speed")


def read_text(file: TextFile) -> TableLayout | None:
    """Know the file by "Temp" above a row that starts with "Date Time" and holds "Out"."""
    for number in range(1, min(len(file.lines), 10)):
        upper = file.lines[number - 1]
        lower = file.lines[number]
        if lower.split()[:2] == ["Date", "Time"] and "Out" in lower.split() and "Temp" in upper:
            separator = "\t" if "\t" in lower else SPACES
            headings = parse_headings(_column_names(upper, lower, separator))
            return TableLayout(separator, number + 1, len(headings), headings, "WeatherLink", trust_names=False)
    return None


def _column_names(upper: str, lower: str, separator: str) -> list[str]:
    names = split(lower, separator)
    if separator != SPACES:
        pairs = zip_longest(split(upper, separator)[: len(names)], names, fillvalue="")
        names = [f"{top} {bottom}".strip() for top, bottom in pairs]
    # Blanks do not keep the upper row in line once it has been pasted or trimmed, but the columns' order is fixed.
    for name in _WANTED_COLUMNS:
        lower_word = name.split()[1]
        if name not in names and lower_word in names:
            names[names.index(lower_word)] = name
    return names
