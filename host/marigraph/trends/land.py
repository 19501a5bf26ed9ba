"""Vertical land motion at a site, from its daily GNSS series or from a published table."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from marigraph.trends import gnss_files
from marigraph.trends.midas import Velocity, midas
from marigraph_core.errors import InputError

DECIMALS = 4


@dataclass(frozen=True)
class LandMotion:
    """The velocity of a site. Uplift is positive.

    Attributes:
        positions: Metres `east`, `north` and `up` from the first day, by decimal year. None if the rates are a table's.
        steps: The decimal years of the known steps in those positions.
    """

    site: str
    up: Velocity
    east: Velocity | None = None
    north: Velocity | None = None
    positions: pd.DataFrame | None = field(default=None, repr=False)
    steps: tuple[float, ...] = ()

    @property
    def velocities(self) -> dict[str, Velocity]:
        """The velocities that are known, by direction."""
        directions = {"up": self.up, "east": self.east, "north": self.north}
        return {direction: velocity for direction, velocity in directions.items() if velocity}

    def table(self) -> pd.DataFrame:
        """Return `rate` and `sigma` in mm a year, by direction."""
        directions = pd.Index(list(self.velocities), name="direction")
        return pd.DataFrame(list(self.velocities.values()), directions).round(DECIMALS)

    def as_dict(self) -> dict[str, Any]:
        """Return plain values, for JSON."""
        values: dict[str, Any] = {str(direction): row.to_dict() for direction, row in self.table().iterrows()}
        values["site"] = self.site
        if self.positions is None:
            return values | {"method": "published"}
        years = self.positions.index
        return values | {
            "method": "MIDAS",
            "first": years[0],
            "last": years[-1],
            "days": len(years),
            "steps": self.steps,
        }


def land_motion(
    path: str | PathLike[str], *, site: str | None = None, steps: str | PathLike[str] | None = None
) -> LandMotion:
    """Read or compute how fast the land moves.

    Args:
        path: The Nevada Geodetic Laboratory's tenv or tenv3 series, its MIDAS table, or Hammond's table of tide gauges.
        site: Which row of a table: a GNSS code, or a tide gauge's name or PSMSL number.
        steps: The laboratory's list of steps, for a daily series.

    Raises:
        InputError: The file is none of these, is damaged, is too short, or lacks the site.
    """
    path = Path(path)
    rows = gnss_files.read_rows(path)
    series = gnss_files.parse_series(rows)
    if series is not None:
        if site and site.upper() != series.site:
            raise InputError(f"{path} is the series of {series.site}, not of {site}: leave out `site`.")
        return _from_series(series, Path(steps) if steps else None)

    sites = list(gnss_files.parse_table(rows))
    if not sites:
        raise InputError(f"{path} is not a tenv or tenv3 series, a MIDAS table or Hammond's table: give one of those.")
    if steps:
        raise InputError(f"{path} is a table of finished rates: leave out `steps`.")
    chosen = gnss_files.choose_site(sites, site, path)
    return LandMotion(chosen.names[0], chosen.up, chosen.east, chosen.north)


def _from_series(series: gnss_files.DailyPositions, steps_path: Path | None) -> LandMotion:
    listed_steps = gnss_files.parse_steps(gnss_files.read_rows(steps_path), series.site) if steps_path else []
    steps = tuple(step for step in listed_steps if series.years[0] <= step <= series.years[-1])
    east, north, up = midas(series.years, series.positions, steps)
    years = pd.Index(series.years, name="year")
    positions = pd.DataFrame(series.positions - series.positions[0], years, ["east", "north", "up"])
    return LandMotion(series.site, up, east, north, positions, steps)
