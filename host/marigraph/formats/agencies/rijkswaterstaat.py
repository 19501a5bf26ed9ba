"""Rijkswaterstaat's formats: DIA from the DONAR archive, NOOS from MATROOS, and the CSV of waterinfo.rws.nl."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from marigraph.formats import dates, units
from marigraph.formats.options import choose_name, not_stated
from marigraph.formats.series import FileSeries
from marigraph.formats.tables.layout import FlagRule, TableLayout
from marigraph.formats.tables.text_file import TextFile
from marigraph.text import quoted
from marigraph_core.errors import InputError
from marigraph_core.quality import Flag
from marigraph_core.times import parse_zone, zone_named
from marigraph_core.units import NANOSECONDS_PER_HOUR, NANOSECONDS_PER_SECOND, SECONDS_PER_MINUTE

DUTCH_WINTER_TIME = "+01:00"  # the archive keeps it all year
MEASURED_LEVEL = "WATHTE"
PREDICTED_LEVEL = "WATHTBRKD"
GAP_CODE = 99
SUSPECT_CODES = range(1, 50)  # interpolated or estimated; higher codes mark values that are not to be used
MISSING_CODES = (999_999_999, -999_999_999)
_QUALITY_WORDS = {"normale": 0, "hiaat": GAP_CODE, "afgekeurd": 50, "fout": 50, "onbetrouwbaar": 50}
_DIA_TIME_UNITS_NS = {"min": SECONDS_PER_MINUTE * NANOSECONDS_PER_SECOND, "cs": NANOSECONDS_PER_SECOND // 100}
_DIA_VALUE = re.compile(r"(-?\d+(?:\.\d+)?)/(\d+):")  # value/quality:
_DIA_EXTREME = re.compile(r"(\d{8});(\d{4});\d+/(\d+);(-?\d+(?:\.\d+)?):")  # date;time;kind/quality;value:
# A whole line with a time of 12 digits and a level. `[^\S\n]` is any blank that does not end the line.
_NOOS_ROW = re.compile(r"(?im)^[^\S\n]*(\d{12})(?:[^\S\n]|[,;])+(-?\d+(?:[.,]\d+)?|nan|n/a)[^\S\n]*$\n?")


class _Section(NamedTuple):
    """One series of a DIA or NOOS file, which may hold several."""

    station: str
    fields: dict[str, list[list[str]]]  # by key, the cells of each header line that starts with it
    data: list[str]


def quality_flag(code: int, is_checked: bool) -> Flag:
    """Map a quality code. A gap in checked data is a rejection, so it overrules an unchecked level at the same time."""
    if code == 0:
        return Flag.GOOD if is_checked else Flag.NOT_EVALUATED
    if code in SUSPECT_CODES:
        return Flag.SUSPECT
    return Flag.MISSING if code == GAP_CODE and not is_checked else Flag.REJECTED


def read_csv(file: TextFile) -> TableLayout | None:
    """One row holds one value of any quantity, with its unit, datum, quality and status."""
    layout = file.layout
    if layout is None:
        return None
    column_of = {heading.name.replace(" ", ""): heading.index for heading in layout.headings}
    roles = {"waarnemingdatum": "time", "waarnemingtijd": "time", "numeriekewaarde": "level"}
    if not set(roles) <= set(column_of):
        return None
    roles |= {"meetpuntidentificatie": "station", "hoedanigheidcode": "datum", "lat": "latitude", "lon": "longitude"}
    for name, index in column_of.items():
        layout.set_role(index, roles.get(name, ""))
    for name, text in (("grootheidcode", MEASURED_LEVEL.lower()), ("eenheidcode", "cm")):
        if name in column_of:
            layout.required_cells[column_of[name]] = text
    if "kwaliteitsoordeelcode" in column_of:
        flag_names = [name for name in ("kwaliteitsoordeelcode", "statuswaarde") if name in column_of]
        layout.flag_rule = FlagRule(tuple(column_of[name] for name in flag_names), _csv_flag)
    return replace(
        layout,
        format="Rijkswaterstaat CSV",
        unit="cm",
        zone=DUTCH_WINTER_TIME,
        date_order=file.options.date_order or "dmy",
        missing=MISSING_CODES,
    )


def _csv_flag(quality: str, status: str = "") -> Flag:
    """The quality is a code or its description. An unknown description is one of the kinds of estimate."""
    codes = (code for word, code in _QUALITY_WORDS.items() if word in quality.lower())
    code = int(quality or 0) if re.fullmatch(r"[0-9]{0,3}", quality) else next(codes, SUSPECT_CODES[0])
    return quality_flag(code, is_checked=status.lower() in ("gecontroleerd", "definitief"))


def read_dia(file: TextFile) -> FileSeries | None:
    """Each section has header lines such as "LOC;VLISSGN;Vlissingen", and then [WRD] and the values."""
    if not any(line.strip().upper().startswith("[IDT;") for line in file.lines[:5]):
        return None
    sections = _of_one_station(file, _dia_sections(file))
    by_quantity = {
        quantity: [section for section in sections if _dia_field(section, "PAR", "GHD", "MXP", "MXG") == quantity]
        for quantity in (MEASURED_LEVEL, PREDICTED_LEVEL)
    }
    sections = by_quantity[MEASURED_LEVEL] or by_quantity[PREDICTED_LEVEL]
    if not sections or any(
        units.find("length", _dia_field(section, "EHD", "MXE", skip=1)) != "cm" for section in sections
    ):
        raise InputError(f"{file.path} is a DIA file, but not of water levels in centimetres: download those.")
    try:
        times, levels, flags = map(
            np.concatenate, zip(*(_dia_values(file, section) for section in sections), strict=True)
        )
    except (LookupError, ValueError, OverflowError, dates.CellError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{file.path} is a DIA file with a TYD or STA line that is damaged: fetch it again.") from None
    metadata = {"station": sections[0].station, "datum": [_dia_field(section, "HDH", "MXH") for section in sections]}
    series = FileSeries(
        "Rijkswaterstaat DIA", times - NANOSECONDS_PER_HOUR, {"level": levels, "flag": flags}, "cm", metadata
    )
    if not by_quantity[MEASURED_LEVEL]:
        series.notes.append(f"{file.path} holds predictions, not measurements: read them as the level.")
    return series


def _dia_sections(file: TextFile) -> list[_Section]:
    sections: list[_Section] = []
    in_values = True
    for number, line in file.numbered_lines():
        line = line.strip()
        if line.upper() == "[W3H]":
            sections.append(_Section("", {}, []))
            in_values = False
        elif not sections or line.startswith("["):
            in_values = line.upper() == "[WRD]"
        elif not in_values:
            key, *cells = line.split(";")
            sections[-1].fields.setdefault(key.upper(), []).append(cells)
        elif _DIA_VALUE.sub("", _DIA_EXTREME.sub("", line)).strip():
            raise file.bad_line(number, line, "DIA")
        else:
            sections[-1].data.append(line)
    return [section._replace(station=_dia_field(section, "LOC", skip=1)) for section in sections]


def _dia_field(section: _Section, *keys: str, skip: int = 0) -> str:
    """Return a cell of a header line. Files of extremes have MX keys, with the level as channel 2."""
    for key in keys:
        for cells in section.fields.get(key, []):
            if key.startswith("MX") and cells[:1] != ["2"]:
                continue
            place = skip + key.startswith("MX")
            return cells[place] if place < len(cells) else ""
    return ""


def _dia_values(file: TextFile, section: _Section) -> tuple[dates.Nanoseconds, units.Floats, NDArray[np.int8]]:
    """Return a section's times in Dutch winter time, its levels, and its flags."""
    text = "".join(section.data)
    first_date, first_time, last_date, last_time, *step = section.fields["TYD"][0]
    if step:
        levels, codes = np.array(_DIA_VALUE.findall(text), float).reshape(-1, 2).T
        first, last = dates.from_digits([int(first_date + first_time), int(last_date + last_time)])
        times = first + np.arange(len(levels)) * int(step[0]) * _DIA_TIME_UNITS_NS[step[1].lower()]
        if not len(times) or times[-1] != last:
            raise InputError(f"{file.path} has {len(times):,} values, which do not fill its period: fetch it again.")
    else:
        days, times_of_day, codes, levels = np.array(_DIA_EXTREME.findall(text), float).T
        times = dates.from_digits(days * 10_000 + times_of_day)
    is_checked = np.zeros(len(times), bool)
    for since_date, since_time, until_date, until_time, status in section.fields.get("STA", []):
        since, until = dates.from_digits([int(since_date + since_time), int(until_date + until_time)])
        is_checked[(times >= since) & (times <= until)] = status.upper() != "O"  # ongecontroleerd
    flags = np.empty(len(times), np.int8)
    for code in np.unique(codes):
        for checked in (True, False):
            flags[(codes == code) & (is_checked == checked)] = quality_flag(int(code), is_checked=checked)
    return times, np.where(codes == GAP_CODE, np.nan, levels), flags


def read_noos(file: TextFile) -> FileSeries | None:
    """Each section has comments such as "# Location : vlissingen", and then rows of YYYYMMDDhhmm and metres."""
    head = "\n".join(file.lines[:30])
    if not (re.search(r"(?im)^\s*#\s*Location\s*:", head) and any(map(_NOOS_ROW.fullmatch, file.lines[:40]))):
        return None
    sections = _of_one_station(file, _noos_sections(file))
    header = {key: cells[0][0] for key, cells in sections[0].fields.items()}
    if any(
        section.fields.get(key) != sections[0].fields.get(key) for section in sections for key in ("unit", "source")
    ):
        raise InputError(f"{file.path} holds several sources or quantities: download one at a time.")
    if not header.get("unit", "waterlevel").lower().startswith("waterlevel"):
        raise InputError(f"{file.path} holds {quoted(header['unit'])}: download the unit waterlevel.")
    stated_zone = header.get("timezone", "")
    zone = DUTCH_WINTER_TIME if stated_zone.upper() == "MET" else stated_zone
    zone = zone if zone_named(zone) else file.options.timezone or ""
    if not zone:
        raise not_stated(file.path, {"its time zone": file.options.timezone_cure})

    text = " ".join(cell for section in sections for cell in section.data)
    cells = text.lower().replace(",", ".").replace("n/a", "nan").split()
    digits, levels = np.array(cells, float).reshape(-1, 2).T
    try:
        times = dates.to_utc(file.path, dates.from_digits(digits), parse_zone(zone))
    except dates.CellError as error:
        wrong = cells[2 * error.row]
        raise InputError(f"{file.path} has {wrong}, which is no time: mend or delete that line.") from None
    position = re.findall(r"-?\d+\.?\d*", header.get("position", ""))
    metadata = {"station": sections[0].station, **dict(zip(("longitude", "latitude"), position, strict=False))}
    series = FileSeries("NOOS", times, {"level": levels}, "m", metadata)
    if header.get("source", "observed").lower() != "observed" or header.get("unit", "").lower().startswith(
        "waterlevel_"
    ):
        series.notes.append(f"{file.path} holds a model's or a derived series, not measurements: read it as the level.")
    return series


def _noos_sections(file: TextFile) -> list[_Section]:
    """Return sections whose `data` are the time and the level of each row in turn."""
    sections = [_Section("", {}, [])]
    parts = _NOOS_ROW.split(file.whole_text())  # For each row: the lines before it, its time and its level.
    number = 0
    for start in range(0, len(parts), 3):
        for line in parts[start].split("\n"):
            number += 1
            if line and not line.isspace():
                _add_noos_comment(file, sections, number, line)
        sections[-1].data.extend(parts[start + 1 : start + 3])
    return sections


def _add_noos_comment(file: TextFile, sections: list[_Section], number: int, line: str) -> None:
    if line.lstrip().startswith("#"):
        key, _, value = line.strip("# ").partition(":")
        if key.strip().lower() == "location":
            sections.append(_Section(value.strip(), {}, []))
        sections[-1].fields[key.strip().lower()] = [[value.strip()]]
    elif len(sections) > 1:  # a title may stand above the first header
        raise file.bad_line(number, line, "NOOS")


def _of_one_station(file: TextFile, sections: list[_Section]) -> list[_Section]:
    sections = [section for section in sections if section.data]
    if not sections:
        raise file.no_rows()
    station = choose_name(
        file.path, "station", [section.station for section in sections], file.options.station, "station"
    )
    return [section for section in sections if section.station.casefold() == station.casefold()]
