"""A station's tide: its constants, what they predict, and the file that keeps them."""

import json
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from marigraph.tides.astronomy import Times, Waves, microseconds, utc_index
from marigraph.tides.constituents import Convention
from marigraph.tides.datums import tidal_datums
from marigraph.tides.turning_points import high_and_low_waters
from marigraph_core.errors import InputError
from marigraph_core.files import whole_file

FORMAT, VERSION = "marigraph-tide", 1


@dataclass(frozen=True)
class Analysis:
    """The record that a tide was fitted to."""

    start: datetime
    end: datetime
    readings: int
    outliers: int
    bounds: int  # readings that were dry or off the scale
    residual_rms: float


@dataclass(frozen=True, eq=False)
class Tide:
    """Harmonic constants, from `fit_tide` or `load_tide`.

    `constituents` is indexed by name, with `frequency` (cycles an hour), `amplitude` (m) and Greenwich `phase`
    (degrees). A fit adds their 95% half-widths `amplitude_ci` and `phase_ci`, `snr` and `inferred`.
    """

    constituents: pd.DataFrame
    mean: float  # m above `datum`
    latitude: float
    convention: Convention = "foreman"
    analysis: Analysis | None = None
    bed: float | None = None  # where the harbour dries
    station: str | None = None
    datum: str | None = None  # the name of the zero, if the record or the publisher gave one
    published_datums: dict[str, float] = field(default_factory=dict)

    @property
    def constants(self) -> dict[str, complex]:
        """A·exp(−ig) for each constituent."""
        table = self.constituents
        values = table["amplitude"].to_numpy() * np.exp(-1j * np.radians(table["phase"].to_numpy()))
        return dict(zip(table.index, values.tolist(), strict=True))

    @property
    def zero(self) -> str:
        """What levels are counted from, in words."""
        return self.datum or "the gauge's zero"

    def predict(self, times: Times) -> pd.Series:
        """The tide in metres at any times; those without a zone are UTC. It holds no trend."""
        index = utc_index(times)
        levels = self._waves.total(np.array(list(self.constants.values())), microseconds(index))
        levels += self.mean
        return pd.Series(levels, index, name="tide", copy=False)

    def high_and_low_waters(self, start: datetime | str, end: datetime | str) -> pd.DataFrame:
        """`kind` and `level` of each, indexed by UTC time. Where a harbour dries, `dry` marks those under its bed."""
        waters = high_and_low_waters(self.predict, start, end)
        return waters if self.bed is None else waters.assign(dry=waters["level"] < self.bed)

    def datums(self) -> dict[str, float]:
        """HAT, MHHW, MHW, MSL, MTL, MLW, MLLW and LAT: as published, or else from 19 years of predictions."""
        return tidal_datums(self.predict, self.mean) | self.published_datums

    def modelled(self, datums: dict[str, float]) -> list[str]:
        """Those of `datums` that rest on low waters that nobody saw, because the harbour dries."""
        if self.bed is None or not datums["LAT"] < self.bed:
            return []
        return [name for name in datums if name not in ("HAT", "MHHW", "MHW")]

    def above(self, datum: str) -> "Tide":
        """The same tide, with levels counted from a datum such as "MLLW" or "LAT"."""
        name = datum.strip().upper()
        datums = {"MSL": self.mean} | self.published_datums
        if name not in datums:
            datums = self.datums()
        if name not in datums:
            raise InputError(f"This tide has no datum {datum[:20]!r}: choose one of {', '.join(datums)}.")
        zero = datums[name]
        return replace(
            self,
            mean=self.mean - zero,
            bed=None if self.bed is None else self.bed - zero,
            datum=name,
            published_datums={each: level - zero for each, level in self.published_datums.items()},
        )

    def to_dict(self) -> dict[str, Any]:
        analysis = self.analysis and asdict(self.analysis) | {
            "start": f"{self.analysis.start:%Y-%m-%dT%H:%M:%SZ}",
            "end": f"{self.analysis.end:%Y-%m-%dT%H:%M:%SZ}",
        }
        return {
            "format": FORMAT,
            "version": VERSION,
            "station": self.station,
            "datum": self.datum,
            "latitude": float(self.latitude),
            "convention": self.convention,
            "mean": self.mean,
            "bed": self.bed,
            "analysis": analysis,
            "published_datums": self.published_datums,
            "constituents": self.constituents.reset_index().to_dict("records"),
        }

    def save(self, path: Path | str) -> None:
        """Write JSON that `load_tide` and `marigraph predict` read."""
        if Path(path).suffix.lower() in (".csv", ".nc"):
            raise InputError(f"A tide is saved as JSON: end the name of {path} in .json.")
        with whole_file(Path(path)) as scratch:
            scratch.write_text(json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n")

    @cached_property
    def _waves(self) -> Waves:
        return Waves(self.latitude, self.constituents.index, self.convention)
