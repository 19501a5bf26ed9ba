"""What a study found."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from marigraph.study.baselines import DEFAULT, SEASONAL_DEFAULT
from marigraph.study.features import Encoder
from marigraph.study.recipe import Recipe
from marigraph.study.significance import compare
from marigraph.study.station import SplitRecord

NOT_LIVE = "as published: not achievable live"


@dataclass(frozen=True)
class StationResult:
    """What a study found at one station."""

    name: str
    latitude: float | None
    longitude: float | None
    files: tuple[Path, ...]
    recipe: Recipe  # with the station's own split and land motion
    record: SplitRecord
    encoder: Encoder
    forecasts: pd.DataFrame  # by the time forecast: `observed`, then the recipe's models, then the baselines
    models: list[str]  # the columns of the recipe's models; the first is the paper's own
    modes: pd.DataFrame  # the level's, as the models saw them at the last issue times
    boruta: pd.DataFrame | None
    features: list[str]  # that the models were given
    searches: dict[str, pd.DataFrame]  # for each network: the settings tried, with their validation error

    @property
    def default(self) -> str:
        """The name of the baseline to beat."""
        return DEFAULT if self.recipe.step == "hour" else SEASONAL_DEFAULT

    def scores(self) -> pd.DataFrame:
        """Each forecaster's measures on the times that all forecast, and its test against the paper's own model."""
        return compare(self.forecasts, self.models[0], self.recipe.lead)


@dataclass(frozen=True)
class Study:
    """What a study found at all its stations."""

    recipe: Recipe
    stations: list[StationResult]
    as_published: bool
    quick: bool
    reused: int  # pieces taken from an earlier run

    def scores(self) -> pd.DataFrame:
        """By station and model; errors are in metres."""
        return pd.concat({station.name: station.scores() for station in self.stations}, names=["station"])

    def forecasts(self) -> pd.DataFrame:
        """Every test forecast, by station and the time forecast."""
        return pd.concat({station.name: station.forecasts for station in self.stations}, names=["station"])

    def write_report(self, path: str | Path) -> None:
        """Write the HTML report."""
        from marigraph.study.report import study_report

        study_report(self).write(path)
