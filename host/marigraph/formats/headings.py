"""What a column's heading says: the quantity, and perhaps its unit, datum or time zone."""

import re
from dataclasses import dataclass

from marigraph.formats import units
from marigraph.formats.hints import utc_offset

# Columns of our own exports, which are read only beside a column named `level`.
OWN_NUMBERS = ("level_raw", "level_filtered", "range_mm", "housing_temperature", "spread", "sound_factor")
OWN_NUMBERS += ("level_correction", "time_correction", "uncertainty", "solar_radiation")  # type: ignore[assignment]
OWN_COUNTS = ("flag", "alert", "run", "seq", "echoes", "missing_days")
FACTS = ("station", "datum", "bench_mark", "latitude", "longitude")
TIME_PARTS = ("year", "month", "day", "hour", "minute", "second")

# Matched against the whole name, in lower case, with single spaces and no unit. The first match holds.
_ROLES = {
    "time": r"(s|obs |observation |valid |sample |local |unix |iso )?(date ?(and )?)?"
    r"(time|date)( ?stamp)?( local)?|t|epoch",
    "year": r"(decimal )?year|yr|yyyy",
    "month": r"month|mth|mon|mo",
    "day": r"day|dd|dy",
    "hour": r"hour|hr|hh",
    "minute": r"minute|mn",
    "second": r"second|sec|ss",
    "pressure": r"(air |atm |atmospheric |barometric |bar |baro |(mean )?sea level |msl |surface )?press(ure)?( msl)?"
    r"|bar|baro|barometer|m?slp",
    "air_temperature": r"air ?temp(erature)?|temp(erature)? (out|air|2m)|out(side|door)? ?temp(erature)?|atmp",
    "water_temperature": r"(sea |sea surface |water |sea water )temp(erature)?|sst|wtmp",
    "humidity": r"(relative |rel |out |outside )?hum(idity)?( 2m)?|rh",
    "wind_gust": r"(wind )?gusts?( speed| 10m)?|wind speed of gust|hi speed",
    "wind_direction": r"wind (from )?dir(ection)?( 10m)?|wdir",
    "wind_speed": r"wind( ?sp(eed|d)?)?( 10m)?|wspd",
    "station": r"station( name)?",
    "latitude": r"lat(itude)?",
    "longitude": r"lon(gitude)?",
    "prediction": r"(tide )?predict(ed|ions?)( tide| level| water level)?",
    "": r".*\b(predict\w*|forecast|astro\w*|resid\w*|surge|sigma|sd|std|error|flags?|qc|quality|alert|battery|waves?"
    r"|swell|sensor height|min|max|minimum|maximum|trend|count|type|units?|datum)\b.*",
    "distance": r".*\b(distance|range|air gap)\b.*",
    # The three-letter names are the IOC's for its kinds of sensor.
    "level": r".*\b(levels?|(water|sea|s)level|lev|wl|ssh|msl|elevation|height|tide|stage|zeta|observed|verified)\b.*"
    r"|preliminary|1min|prs|pr[12t]|rad|ra[23s]|flt|en[bc]|ecs|pwl|wls|stp",
}
_DATUMS = re.compile(r"\b(NAVD ?88|NGVD ?29|IGLD|MLLW|MHHW|MLW|MHW|MTL|MSL|STND|LAT|AHD|NAP|ODN|CD|RLR|chart datum)\b")
_ZONE = re.compile(r"(?:\b|(?<=time))(?:utc|gmt)\b(?: ?[+-] ?[\d:.]+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Heading:
    index: int
    text: str
    name: str  # its words, less unit and zone
    role: str  # empty for a column that we have no use for
    unit: str | None
    zone: str | None
    datum: str | None
    bare: bool  # nothing but one of our own names, which settles its unit or zone


def heading(index: int, text: str, below: str = "") -> Heading:
    """`below` is the cell under it in a row of units."""
    text = text.strip().lstrip("#%").strip()
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|_", " ", text) if "Hg" not in text else text.replace("_", " ")
    asides = [*re.findall(r"[(\[]([^)\]]*)[)\]]", text), *filter(None, [below.strip(" ()[]-")])]
    stated = _ZONE.search(f"{spaced} {below}")
    zone = stated[0].replace(" ", "") if stated and utc_offset(stated[0].replace(" ", "")) is not None else None
    words = re.findall(r"[^\W_]+(?:/[hs]\b)?", _ZONE.sub(" ", re.sub(r"[(\[][^)\]]*[)\]]", " ", spaced)).lower())
    own = "_".join(words)
    if own in (*OWN_NUMBERS, *OWN_COUNTS, *FACTS, "reason"):
        return Heading(index, text, own, own, "mm" if own == "range_mm" else None, None, None, True)

    if len(words) > 1 and any(units.find(kind, words[-1]) for kind in units.UNITS):
        asides.append(words.pop())
        if words[-1] in ("in", "deg") and len(words) > 1:
            words.pop()
    name = " ".join(words) or ("time" if stated else "")
    role = next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, name)), "")
    kind = units.WEATHER[role][0] if role in units.WEATHER else "length"
    # An aside may hold more than the unit, as in "Level (ft, MLLW)" or "Level (m above CD)".
    unscaled = [aside for aside in asides if not re.search(r"(?<![A-Za-z\d])(?<!NAVD )\d|x\d", aside)]  # not "0.1 mm"
    pieces = [*asides, *(word for aside in unscaled for word in re.split(r"[\s,;]+", aside) if word != "in")]
    unit = next((unit for piece in pieces if kind and (unit := units.find(kind, piece))), None)
    datum = _DATUMS.search(" ".join(asides)) or _DATUMS.search(spaced.partition(" ")[2].replace("MSL", ""))
    bare = name.replace(" ", "_") == role and not asides and not stated
    return Heading(index, text, name, role, unit, zone, datum[0] if datum else None, bare)
