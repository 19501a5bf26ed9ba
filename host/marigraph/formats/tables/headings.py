"""What a column's heading says: the quantity, and perhaps its unit, datum or time zone."""

import re
from dataclasses import dataclass

from marigraph.formats import units
from marigraph.formats.series import METADATA, OWN_INTEGERS, OWN_NUMBERS
from marigraph_core.times import utc_offset

OWN_NAMES = (*OWN_NUMBERS, *OWN_INTEGERS, *METADATA, "flag", "reason")

# Each role's pattern must match a heading's whole `name`. The first match holds.
_ROLES = {
    "time": r"(s|obs |observation |valid |sample |local |unix |iso )?(date ?(and )?)?"
    r"(time|date)( ?stamp)?( local)?|t|epoch|waarneming(datum|tijd)",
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
    "station": r"station( ?name)?",
    "station_id": r"(station|platform|site) ?(id|code)",
    "latitude": r"lat(itude)?",
    "longitude": r"lon(gitude)?",
    "prediction": r"(tide )?predict(ed|ions?)( tide| level| water level)?",
    # These words rule out the two broad patterns below, as in "level residual".
    "": r".*\b(predict\w*|forecast|astro\w*|resid\w*|surge|sigma|sd|std|error|flags?|qc|quality|alert|battery|waves?"
    r"|swell|sensor height|min|max|minimum|maximum|trend|count|type|units?|datum)\b.*",
    "distance": r".*\b(distance|range|air gap)\b.*",
    # The three-letter names are the IOC's for its kinds of sensor.
    "level": r".*\b(levels?|(water|sea|s)level|lev|wl|ssh|msl|elevation|height|tide|stage|zeta|observed|verified)\b.*"
    r"|slev|preliminary|1min|prs|pr[12t]|rad|ra[23s]|flt|en[bc]|ecs|pwl|wls|stp",
}
_DATUM = re.compile(r"\b(NAVD ?88|NGVD ?29|IGLD|MLLW|MHHW|MLW|MHW|MTL|MSL|STND|LAT|AHD|NAP|ODN|CD|RLR|chart datum)\b")
_ZONE = re.compile(r"(?:\b|(?<=time))(?:utc|gmt)\b(?: ?[+-] ?[\d:.]+)?", re.IGNORECASE)
_BRACKETS = re.compile(r"[(\[]([^)\]]*)[)\]]")
_SCALE_FACTOR = re.compile(r"(?<![A-Za-z\d])(?<!NAVD )\d|x\d")  # as in "0.1 mm", which is not millimetres


@dataclass(frozen=True)
class Heading:
    """One column's heading."""

    index: int
    text: str
    name: str  # its words in lower case, without any unit or zone
    role: str  # our name for its quantity; empty for a column that we have no use for
    unit: str | None = None
    zone: str | None = None
    datum: str | None = None
    is_own_name: bool = False  # the heading is just one of Marigraph's names, which implies our unit or UTC


def parse_heading(index: int, text: str, unit_cell: str = "") -> Heading:
    """Read the heading of column `index`. `unit_cell` is the cell below it, if the table has a row of units."""
    text = text.strip().lstrip("#%").strip()
    spaced = text.replace("_", " ")
    if "Hg" not in text:
        spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", spaced)  # as in waterLevel, but not inHg
    words = re.findall(r"[^\W_]+(?:/[hs]\b)?", _ZONE.sub(" ", _BRACKETS.sub(" ", spaced)).lower())
    own_name = "_".join(words)
    if own_name in OWN_NAMES:
        return Heading(index, text, own_name, own_name, "mm" if own_name == "range_mm" else None, is_own_name=True)

    # A remark is whatever may hold the unit: text in brackets, the cell below, or a last word such as "mm".
    remarks = [*_BRACKETS.findall(text), *filter(None, [unit_cell.strip(" ()[]-")])]
    if len(words) > 1 and any(units.find(kind, words[-1]) for kind in units.UNITS):
        remarks.append(words.pop())
        if words[-1] in ("in", "deg") and len(words) > 1:
            words.pop()
    zone_match = _ZONE.search(f"{spaced} {unit_cell}")
    zone = zone_match[0].replace(" ", "") if zone_match else ""
    name = " ".join(words) or ("time" if zone else "")
    role = next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, name)), "")
    after_first_word = spaced.partition(" ")[2].replace("MSL", "")
    datum = _DATUM.search(" ".join(remarks)) or _DATUM.search(after_first_word)
    return Heading(
        index,
        text,
        name,
        role,
        unit=_unit(units.WEATHER_KINDS.get(role, "length"), remarks),
        zone=zone if utc_offset(zone) is not None else None,
        datum=datum[0] if datum else None,
        is_own_name=name.replace(" ", "_") == role and not remarks and not zone,
    )


def _unit(kind: str | None, remarks: list[str]) -> str | None:
    """A remark may hold more than the unit, as in "Level (ft, MLLW)" or "Level (m above CD)"."""
    if kind is None:
        return None
    unscaled = [remark for remark in remarks if not _SCALE_FACTOR.search(remark)]
    words = [word for remark in unscaled for word in re.split(r"[\s,;]+", remark) if word != "in"]
    found = (units.find(kind, text) for text in [*remarks, *words])
    return next(filter(None, found), None)
