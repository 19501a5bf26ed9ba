"""Vertical land motion at a site, from its daily GNSS series or from a published table."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import pandas as pd

from marigraph.trends import gnss_files
from marigraph.trends.midas import Velocity, midas
from marigraph_core.errors import InputError


@dataclass(frozen=True)
class LandMotion:
    """Uplift is positive."""

    site: str
    up: Velocity
    east: Velocity | None = None
    north: Velocity | None = None
    positions: pd.DataFrame | None = field(default=None, repr=False)  # metres, by decimal year; None from a table
    steps: tuple[float, ...] = ()


def land_motion(
    path: str | PathLike[str], *, site: str | None = None, steps: str | PathLike[str] | None = None
) -> LandMotion:
    """`site` picks a row of a table. `steps` is the laboratory's list of steps, for a daily series."""
    path = Path(path)
    lines = gnss_files.rows(path)
    if daily := gnss_files.series(lines):
        name, years, positions = daily
        if site and site.upper() != name:
            raise InputError(f"{path} is the series of {name}, not of {site}: leave out --site.")
        known = gnss_files.steps(gnss_files.rows(Path(steps)), name) if steps else []
        known = [step for step in known if years[0] <= step <= years[-1]]
        east, north, up = midas(years, positions, known)
        frame = pd.DataFrame(positions - positions[0], pd.Index(years, name="year"), ["east", "north", "up"])
        return LandMotion(name, up, east, north, frame, tuple(known))
    if not (sites := list(gnss_files.table(lines))):
        raise InputError(f"{path} is not a tenv or tenv3 series, a MIDAS table or Hammond's table: give one of those.")
    if steps:
        raise InputError(f"{path} is a table of finished rates: leave out --steps.")
    found = gnss_files.choose(sites, site, path)
    return LandMotion(found.names[0], found.up, found.east, found.north)
