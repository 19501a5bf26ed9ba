"""The formats that agencies publish, each known by its content. They say what their files leave unsaid."""

import calendar
import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from marigraph.formats.headings import heading
from marigraph.formats.hints import Hints, listed, quoted
from marigraph.formats.layout import SPACES, Columns, Layout, find_layout, named, split
from marigraph_core.errors import InputError
from marigraph_core.quality import Flag

_PSMSL = re.compile(
    r'[\s"]*(\d{4}(?:[.,]\d+)?)[\s"]*[;,\t][\s"]*(-?\d+)[\s"]*[;,\t][\s"]*(\d\d?|[NY])[\s"]*[;,\t][\s"]*([01]{1,3})\W*'
)
JSON_START = r"\s*(\{|\[\s*[{\[\]])"
_UHSLC = re.compile(r"(1[89]|20)\d\d(, *\d\d?){2,3}, *-?\d+")
_BUREAU_MISSING = (-9999, -9.999)  # the second, once a spreadsheet has marked its thousands
_WEATHERLINK = ("Temp Out", "Out Hum", "Wind Speed", "Wind Dir", "Hi Speed")
_GESLA_FACTS = {"SITE NAME": "station", "DATUM INFORMATION": "datum", "LATITUDE": "latitude", "LONGITUDE": "longitude"}
# GESLA's 0 to 5: not checked, correct, interpolated, doubtful, wrong, missing.
_GESLA_FLAGS = np.array([Flag.NOT_EVALUATED, Flag.GOOD, Flag.SUSPECT, Flag.REJECTED, Flag.REJECTED, Flag.MISSING])


def recognise(path: Path, head: str, hints: Hints) -> tuple[Layout, str]:
    """The layout of a file that starts with `head`, and that text, rewritten as a table if it was not one."""
    lines = head.split("\n", 260)[:260]
    first = next((line.strip() for line in lines if line.strip()), "")
    if not first:
        raise InputError(f"{path} is empty: download or export it again.")
    if first.startswith("<"):
        raise InputError(f"{path} is a web page or XML: download the data as CSV or JSON.")
    if re.match(JSON_START, head):
        return _json(path, head, hints)
    if any("Monthly sea levels for" in line for line in lines[:10]):
        return _bureau_monthly(path, head)
    if any(map(_PSMSL.fullmatch, lines[:5])) and not re.search(r"(?i)year\W+month", head[:500]) and _is_psmsl(lines):
        return _psmsl(path, head)
    if re.match(r"# *FORMAT VERSION", first):
        return _gesla(path, lines), head
    if _UHSLC.fullmatch(first):
        names = [*["year", "month", "day", "hour"][: first.count(",")], "level (mm)"]
        return Layout(",", 0, len(names), named(names), "UHSLC", zone="UTC", missing=(-32767,)), head
    for number, line in enumerate(lines[1:10], 1):
        if line.split()[:2] == ["Date", "Time"] and "Out" in line.split() and "Temp" in lines[number - 1]:
            return _weatherlink(lines, number), head
    return _by_header(find_layout(path, lines), lines), head


def _by_header(layout: Layout, lines: list[str]) -> Layout:
    names = [each.name for each in layout.headings]
    if "residuals" in names and {"adjusted residuals", "adj res"} & set(names) and any(h.zone for h in layout.headings):
        if len(names) > 10 and not layout.headings[10].role and names[10]:
            layout.facts["station"] = layout.headings[10].text.replace("_", " ")
            layout.headings[10] = heading(10, "")
        # Its columns are in our units, under other names. "Temp" is the air's, in files saved from a spreadsheet.
        roles = {"temp": "air_temperature"}
        headings = [replace(each, role=roles.get(each.name, each.role), bare=True) for each in layout.headings]
        name = "Bureau of Meteorology hourly"
        return replace(layout, format=name, headings=headings, unit="m", missing=_BUREAU_MISSING, finish=_no_direction)
    if "verified" in names and "preliminary" in names:
        return replace(layout, format="NOAA CO-OPS", levels=(names.index("verified"), names.index("preliminary")))
    if "1min" in names and "6min" in names:
        return replace(layout, format="NOAA CO-OPS tsunami", levels=(names.index("1min"),), trust_names=False)
    if names[0] == "date time" and {"water level", "prediction"} & set(names[1:2]):
        return replace(layout, format="NOAA CO-OPS")  # unit, zone and datum were chosen in the request
    if layout.headings[0].text == "Time(UTC)" and re.match(r"\d\d [A-Z][a-z]{2} \d{4} ", lines[layout.start]):
        return replace(layout, format="TAD", levels=(1,), unit="m", trust_names=False)
    if layout.headings[0].zone and any(re.fullmatch(r"\w{3}\(m\)", each.text) for each in layout.headings):
        return replace(layout, format="IOC")
    return layout


def _no_direction(columns: Columns) -> None:
    if "wind_direction" in columns:
        columns["wind_direction"][columns["wind_direction"] == 999] = np.nan


def _rewritten(name: str, header: str, rows: Iterable[Iterable[object]], **known: Any) -> tuple[Layout, str]:
    text = "".join("\t".join(" ".join(str(cell).split()) for cell in row) + "\n" for row in rows)
    names = header.split(",")
    return Layout("\t", 0, len(names), named(names), name, **known), text


def _unreadable(path: Path, number: int, line: str, kind: str) -> InputError:
    return InputError(f"Line {number} of {path}, {quoted(line.strip())}, is not a whole {kind} row: mend or delete it.")


def _is_psmsl(lines: list[str]) -> bool:
    """Its first column is the middle of a month as a decimal year, or else its third is N or Y."""
    match = next(filter(None, map(_PSMSL.fullmatch, lines[:5])))
    return match[3] in "NY" or abs(float(match[1].replace(",", ".")) * 12 % 1 - 0.5) < 0.1


def _psmsl(path: Path, text: str) -> tuple[Layout, str]:
    rows: list[list[object]] = []
    annual = False
    for number, line in enumerate(text.split("\n"), 1):
        if match := _PSMSL.fullmatch(line):
            year, annual = float(match[1].replace(",", ".")), match[3] in "NY"
            doubted = int(match[4]) or match[3] == "Y"
            flag = Flag.MISSING if match[2] == "-99999" else Flag.SUSPECT if doubted else Flag.GOOD
            days = "" if annual or int(match[3]) > 31 or flag == Flag.MISSING else match[3]
            rows.append([int(year), match[2], flag.value, *([] if annual else [int(year % 1 * 12) + 1, days])])
        elif re.match(r"\W*\d", line):
            raise _unreadable(path, number, line, "PSMSL")
    datum = {".rlrdata": "RLR", ".metdata": "PSMSL metric"}.get(path.suffix.lower())
    header = "year,level,flag" if annual else "year,level,flag,month,missing_days"
    name = f"PSMSL {'annual' if annual else 'monthly'}"
    return _rewritten(name, header, rows, unit="mm", zone="UTC", missing=(-99999,), facts={"datum": datum})


def _bureau_monthly(path: Path, text: str) -> tuple[Layout, str]:
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        if re.match(r"\s*\d", line):
            # Month, year, samples missing and good; then minimum, maximum, mean and deviation, if any were good.
            if not re.fullmatch(r"\s*(0?[1-9]|1[0-2])\s+\d{4}\s+\d+\s+(0|[1-9]\d*(\s+-?\d+\.\d+){4})\s*", line):
                raise _unreadable(path, number, line, "monthly")
            month, year, gaps, good = map(int, line.split()[:4])
            days = round(calendar.monthrange(year, month)[1] * gaps / max(gaps + good, 1))
            rows.append([year, month, line.split()[6] if good else "", days])
    station = text.partition("Monthly sea levels for")[2].partition("\n")[0].strip().title()
    header = "year,month,level,missing_days"
    return _rewritten("Bureau of Meteorology monthly", header, rows, unit="m", zone="UTC", facts={"station": station})


def _gesla(path: Path, lines: list[str]) -> Layout:
    start = next((number for number, line in enumerate(lines) if line.strip() and line[0] != "#"), None)
    if start is None:
        raise InputError(f"{path} has a header but no rows of data: download or export it again.")

    def stated(label: str) -> str:
        return next((line[2 + len(label) :].strip() for line in lines[:start] if line.startswith(f"# {label} ")), "")

    def flags(columns: Columns) -> None:
        quality, use = columns.pop("quality"), columns.pop("use")
        given = _GESLA_FLAGS[np.where(np.isin(quality, range(6)), quality, 0).astype(int)]
        columns["flag"] = np.where((use == 0) & (given != Flag.MISSING), Flag.REJECTED, given).astype(float)

    layout = Layout(SPACES, start, 5, named(["date", "time", "level (m)"]), "GESLA", trust_names=False)
    layout.headings += [heading(3, "quality"), heading(4, "use")]
    layout.extras, layout.finish = {"quality": 3, "use": 4}, flags
    layout.facts = {name: stated(label) for label, name in _GESLA_FACTS.items()}
    if re.fullmatch(r"(?i)unspecified|unknown", layout.facts["datum"]):
        del layout.facts["datum"]
    # Any other offset is asked for: the format's few such files are known to state it wrongly.
    layout.zone = "UTC" if re.fullmatch(r"0(\.0*)?", stated("TIME ZONE HOURS")) else None
    layout.missing = tuple(map(float, re.findall(r"^-?\d+\.?\d*", stated("NULL VALUE"))))
    return layout


def _weatherlink(lines: list[str], number: int) -> Layout:
    """Two header rows name each column together."""
    upper, lower = lines[number - 1 : number + 1]
    separator = "\t" if "\t" in lower else SPACES
    names = split(lower, separator)
    if separator != SPACES:
        names = [f"{top} {word}".strip() for top, word in zip(split(upper, "\t") + [""] * 99, names, strict=False)]
    # Spaces do not keep the upper row in line once it has been pasted or trimmed, but the columns' order is fixed.
    for name in _WEATHERLINK:
        if name not in names and (word := name.split()[1]) in names:
            names[names.index(word)] = name
    return Layout(separator, number + 1, len(names), named(names), "WeatherLink", trust_names=False)


def _json(path: Path, text: str, hints: Hints) -> tuple[Layout, str]:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(f"{path} is JSON that is broken or cut short: download it again.") from None
    try:
        if isinstance(content, dict):
            name = "prediction" if "predictions" in content else "water level"
            rows = [(row["t"], row["v"]) for row in content.get("predictions") or content["data"]]
            about = content.get("metadata", {})
            facts = {"station": about.get("name"), "latitude": about.get("lat"), "longitude": about.get("lon")}
            return _rewritten("NOAA CO-OPS", f"date time,{name}", rows, facts=facts)
        if "Values" in content[0]:
            rows = [(row["Timestamp"], row["Values"].get(hints.column or "inp1")) for row in content]
            return _rewritten("TAD", "time,level (m)", rows, zone="UTC", levels=(1,))
        sensors = sorted({str(row["sensor"]) for row in content})
        gauges = [sensor for sensor in sensors if heading(0, sensor).role == "level"] or sensors
        if (hints.column not in sensors) if hints.column else (len(gauges) > 1):
            raise InputError(
                f"{path} holds the sensors {listed(list(map(quoted, sensors[:12])))}: choose with --column."
            )
        rows = [(row["stime"], row["slevel"]) for row in content if row["sensor"] == (hints.column or gauges[0])]
        return _rewritten("IOC", "time,level (m)", rows, zone="UTC", levels=(1,))
    except (LookupError, TypeError, AttributeError):
        raise InputError(f"{path} is JSON, but holds no levels from NOAA, the IOC or TAD: give a CSV file.") from None
