"""Inputs of any size for the surveys of commands and calls: a made-up sea, and the files that hold it."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import timing  # noqa: F401  (It puts the tests' helpers on the path.)

# isort: split
import agency_samples
from marigraph import write

END = "2026-01-01"
LATITUDE = 44
TIDE = {12.4206: 0.9, 12: 0.3, 23.9345: 0.2}  # metres, by the period in hours


def sea(rows, step, late_h=0):
    """Levels and pressure until END. A neighbour has the same weather, `late_h` hours later."""
    times = pd.date_range(end=END, periods=rows + 1, freq=step, tz="UTC", name="time")[:-1]
    hours = (times - times[0]).total_seconds().to_numpy() / 3600
    weather = lfilter([1], [1, -0.98], np.random.default_rng(7).normal(size=(2, int(hours[-1]) + 2)))
    pressure, wind = (np.interp(hours - late_h, np.arange(len(each)), each) for each in weather)
    tide = sum(size * np.cos(2 * np.pi * hours / period) for period, size in TIDE.items())
    level = tide - 0.01 * pressure + 0.01 * wind + np.random.default_rng(late_h).normal(0, 0.005, rows)
    table = pd.DataFrame({"level": level.round(3), "pressure": (1013 + pressure).round(1)}, times)
    table.attrs["latitude"] = LATITUDE
    return table


def write_readings(path, count):
    """A sonar's readings at 6 Hz."""
    times = pd.Timestamp(END, tz="UTC") + pd.to_timedelta(np.arange(count) * 1000 // 6, "ms")
    ranges = 4000 + 800 * np.sin(np.arange(count) / 42_700) + np.random.default_rng(7).normal(0, 10, count)
    write(pd.DataFrame({"time": times, "range_mm": ranges.astype(int)}), path)


def write_gnss(path, days):
    """Daily positions, in the Nevada Geodetic Laboratory's tenv format."""
    lines = (
        f"SITE 00JAN01 {1910 + day / 365.25:.4f} {18672 + day} 0 0 {east:.6f} {north:.6f} {up:.6f}" + " 0.0" * 7
        for day, (east, north, up) in enumerate(np.random.default_rng(7).normal(0, 0.003, (days, 3)))
    )
    path.write_text("\n".join(lines))


class AgencyTable(NamedTuple):
    """A text format with one level to a line."""

    header: str
    line: str  # with the fields `time`, `m`, `cm` and `mm`
    time_format: str
    separator: str = ","

    def write(self, path, levels):
        times = levels.index.strftime(self.time_format)
        rows = zip(times, levels["level"].tolist(), strict=True)
        lines = (self.line.format(time=time, m=m, cm=round(100 * m), mm=round(1000 * m)) for time, m in rows)
        path.write_text(self.header + "\n".join(lines) + "\n")

    def read_with_pandas(self, path):
        """The least that a script must do, when it is told the layout: split the cells, and parse the times."""
        table = pd.read_csv(path, sep=self.separator, skiprows=self.header.count("\n"), header=None)
        splitter = " " if self.separator == r"\s+" else self.separator
        first = self.line.split(splitter).index("{time}")
        parts = [table[first + place].astype(str) for place in range(self.time_format.count(splitter) + 1)]
        return table.set_index(
            pd.to_datetime(parts[0].str.cat(parts[1:], splitter) if parts[1:] else parts[0], format=self.time_format)
        )


def _head(sample, lines):
    return "".join(sample.splitlines(keepends=True)[:lines])


_GESLA = "# FORMAT VERSION 5.0\n# SITE NAME Quay\n# TIME ZONE HOURS 0\n# NULL VALUE -99.9999\n"
_BOM = (
    " Date & UTC Time,Sea Level,Water Temperature,Air Temperature,Barometric Pressure,Residuals,Adjusted Residuals,"
    "Wind Direction,Wind Gust,Wind Speed,Quay\n"
)
_WEATHERLINK = "\t\tTemp\tOut\tWind\t\nDate\tTime\tOut\tHum\tSpeed\tBar\n"
AGENCY_TABLES = {
    "BODC": AgencyTable(_head(agency_samples.BODC, 11), "1) {time} {m:.3f} 0.010", "%Y/%m/%d %H:%M:%S", r"\s+"),
    "Bureau of Meteorology": AgencyTable(_BOM, "{time},{m},21.5,19.0,1013.2,0.01,0.02,180,7.0,5.0", "%d-%b-%Y %H:%M"),
    "Copernicus": AgencyTable(
        _head(agency_samples.COPERNICUS, 1), "SLEV,Quay,{time},4.5,52.5,0,,{m},1", "%Y-%m-%dT%H:%M:%SZ"
    ),
    "GESLA": AgencyTable(_GESLA, "{time} {m:.4f} 1 1", "%Y/%m/%d %H:%M:%S", r"\s+"),
    "IOC": AgencyTable("Time (UTC)\trad(m)\n", "{time}\t{m}", "%Y-%m-%d %H:%M:%S", "\t"),
    "MEDS": AgencyTable(_head(agency_samples.MEDS, 8), "{time},{m},", "%Y/%m/%d %H:%M"),
    "NOAA": AgencyTable(_head(agency_samples.NOAA_API, 1), "{time},{m},0.003,0,0,0,0,v", "%Y-%m-%d %H:%M"),
    "NOOS": AgencyTable(_head(agency_samples.NOOS, 7), "{time} {m:.4f}", "%Y%m%d%H%M", r"\s+"),
    "TAD": AgencyTable("Time(UTC),Lev RAD (m)\n", "{time},{m}", "%d %b %Y %H:%M:%S"),
    "UHSLC": AgencyTable("", "{time},{mm}", "%Y,%m,%d,%H"),
    "Waterinfo": AgencyTable(
        _head(agency_samples.WATERINFO, 1),
        "Quay;WATHTE;cm;NAP;{time};{cm};Normale waarde;Gecontroleerd",
        "%d-%m-%Y;%H:%M:%S",
        ";",
    ),
}
WEATHERLINK = AgencyTable(_WEATHERLINK, "{time}\t18.5\t70\t4.5\t1013.2", "%d/%m/%Y\t%H:%M", "\t")


def _timed(levels):
    return zip(levels.index.strftime("%Y-%m-%d %H:%M:%S"), levels["level"].tolist(), strict=True)


def _by_day(levels, per_metre):
    """Yield each day of hourly levels, as whole numbers."""
    values = (levels["level"] * per_metre).round().astype(int).to_numpy().reshape(-1, 24)
    return zip(levels.index[::24], values.tolist(), strict=True)


def _dia(levels):
    first, last = (levels.index[end].strftime("%Y%m%d;%H%M") for end in (0, -1))
    values = "\n".join("".join(f"{cm}/0:" for cm in day) for _, day in _by_day(levels, 100))
    return f"{_head(agency_samples.DIA, 8)}TYD;{first};{last};60;min\n[WRD]\n{values}\n"


def _jma(levels):
    return "".join(
        f"{''.join(f'{cm + 200:3}' for cm in values)}{day:%y}{day.month:2}{day.day:2}XY{'9' * 56}\n"
        for day, values in _by_day(levels, 100)
    )


def _uhslc(levels):
    return _head(agency_samples.UHSLC_YEAR, 1) + "".join(
        f"999A Some  {day.year}{day.month:2}{day.day:2}{half}{''.join(f'{mm:5}' for mm in part)}\n"
        for day, values in _by_day(levels, 1000)
        for half, part in ((1, values[:12]), (2, values[12:]))
    )


def _psmsl(levels):
    means = levels["level"].resample("MS").mean()
    return "".join(
        f"{month.year + (month.month - 0.5) / 12:.4f}; {7000 + 1000 * m:.0f}; 0;000\n" for month, m in means.items()
    )


# The formats that pandas cannot read as a table. Each function returns the text for whole days of hourly levels.
AGENCY_TEXTS = {
    "DIA": _dia,
    "JMA": _jma,
    "PSMSL": _psmsl,
    "UHSLC text": _uhslc,
    "IOC JSON": lambda levels: json.dumps([{"stime": t, "slevel": m, "sensor": "rad"} for t, m in _timed(levels)]),
    "NOAA JSON": lambda levels: json.dumps(
        {"data": [{"t": t, "v": str(m), "q": "v", "f": "0,0,0,0"} for t, m in _timed(levels)]}
    ),
    "TAD JSON": lambda levels: json.dumps([{"Timestamp": t, "Values": {"inp1": m}} for t, m in _timed(levels)]),
}
