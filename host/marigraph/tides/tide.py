"""A station's tide: its constants, what they predict, and the file that keeps them."""

import json
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from marigraph.tides.astronomy import Waves
from marigraph.tides.constituents import Convention
from marigraph.tides.datums import DEFAULT_EPOCH, Epoch, predicted_datums
from marigraph.tides.times import Times, to_microseconds, utc_index
from marigraph.tides.turning_points import high_and_low_waters
from marigraph_core.errors import InputError
from marigraph_core.files import whole_file

FORMAT = "marigraph-tide"
VERSION = 1
_DAYS_FOR_MEAN_LEVEL = 347  # which resolve the annual constituent


@dataclass(frozen=True)
class Analysis:
    """The record that a tide was fitted to."""

    start: datetime
    end: datetime
    readings: int
    outliers: int
    bounds: int  # readings that were dry or off the scale
    residual_rms: float  # m

    def to_dict(self) -> dict[str, Any]:
        """Return plain values for JSON."""
        return asdict(self) | {"start": f"{self.start:%Y-%m-%dT%H:%M:%SZ}", "end": f"{self.end:%Y-%m-%dT%H:%M:%SZ}"}


@dataclass(frozen=True, eq=False)
class Tide:
    """Harmonic constants, from `fit_tide` or `load_tide`.

    `constituents` is indexed by name, with `frequency` (cycles per hour), `amplitude` (m) and Greenwich `phase`
    (degrees). A fit adds their 95% half-widths `amplitude_ci` and `phase_ci`, `snr` and `inferred`.
    """

    constituents: pd.DataFrame
    mean: float  # m above `datum`
    latitude: float
    convention: Convention = "foreman"
    analysis: Analysis | None = None
    bed: float | None = None  # m; the level at which the harbour dries
    station: str | None = None
    datum: str | None = None  # the name of the zero, if the record or the publisher gave one
    published_datums: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # what the fit found wrong with the record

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

    @property
    def datum_notes(self) -> list[str]:
        """What a reader of the datums should know."""
        days = (self.analysis.end - self.analysis.start).days + 1 if self.analysis else None
        if days is None or days >= _DAYS_FOR_MEAN_LEVEL:
            return []
        return [f"The datums rest on {days} days, and so on that season's mean level: a year makes them sure."]

    def predict(self, times: Times) -> pd.Series:
        """Return the tide in metres at any times. Times without a zone are UTC. It holds no trend."""
        index = utc_index(times)
        levels = self._waves.synthesise(np.array(list(self.constants.values())), to_microseconds(index))
        levels += self.mean
        return pd.Series(levels, index, name="tide", copy=False)

    def high_and_low_waters(self, start: datetime | str, end: datetime | str) -> pd.DataFrame:
        """Return `kind` and `level` of each, by UTC time. Where a harbour dries, `dry` marks those under its bed."""
        return self.with_dry_column(high_and_low_waters(self.predict, start, end))

    def with_dry_column(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add `dry` to a table of predicted `level`, if the harbour dries."""
        return table if self.bed is None else table.assign(dry=table["level"] < self.bed)

    def datums(self, epoch: str | tuple[int, int] | None = None) -> dict[str, float]:
        """Return HAT, MHHW, MHW, MSL, MTL, MLW, MLLW and LAT, in metres.

        Args:
            epoch: The years to predict, such as "1983-2001". By default the datums are the published ones, or else
                those of 2020 to 2038.
        """
        if epoch is None:
            return predicted_datums(self.predict, self.mean, DEFAULT_EPOCH) | self.published_datums
        return predicted_datums(self.predict, self.mean, Epoch.parse(epoch))

    def modelled(self, datums: dict[str, float]) -> list[str]:
        """Name those of `datums` that rest on low waters that nobody saw, because the harbour dries."""
        if self.bed is None or not datums["LAT"] < self.bed:
            return []
        return [name for name in datums if name not in ("HAT", "MHHW", "MHW")]

    def above(self, datum: str, epoch: str | tuple[int, int] | None = None) -> "Tide":
        """Return the same tide with levels counted from a datum such as "MLLW" or "LAT". `epoch` is as in `datums`."""
        name = datum.strip().upper()
        datums = {"MSL": self.mean} | self.published_datums
        if name not in datums or epoch is not None:
            datums = self.datums(epoch)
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
        """Return what `save` writes as JSON. Its `format` is "marigraph-tide" and its `version` is 1.

        `constituents` has a row for each, with its `name` and the columns that the class describes. `mean`, `bed` and
        `published_datums` are in metres above `datum`. `convention` says whose astronomy the phases go with: "foreman"
        for a fit, "noaa" or "ticon". `analysis` has the record's `start`, `end` and `residual_rms`, and its counts of
        `readings`, `outliers` and `bounds`. `notes` says what the fit found wrong with the record.
        """
        return {
            "format": FORMAT,
            "version": VERSION,
            "station": self.station,
            "datum": self.datum,
            "latitude": float(self.latitude),
            "convention": self.convention,
            "mean": self.mean,
            "bed": self.bed,
            "analysis": self.analysis and self.analysis.to_dict(),
            "notes": list(self.notes),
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
