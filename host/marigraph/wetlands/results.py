"""What a mapping found, as tables."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.wetlands import reference
from marigraph.wetlands.accuracy import TWO_CLASSES, AccuracyAssessment, Confusion
from marigraph.wetlands.bands import FEATURES
from marigraph.wetlands.composite import Mosaic
from marigraph.wetlands.geotiff import LegendEntry
from marigraph.wetlands.ndvi import NdviTrend, ndvi_trend
from marigraph.wetlands.windows import AreaTotals, WindowClassifier
from marigraph_core.units import DAYS_PER_YEAR

if TYPE_CHECKING:
    from marigraph.wetlands.sea import SeaLevelSummary

FORMAT = 1  # of summary.json
OTHER_SEASON_DISTANCE = 1.2  # on the unit circle of the year: about eleven weeks
MIN_SHARE_SEEN = 0.9  # A period gets a warning if it shows less than this share of what the clearest one shows.
CHANGE_COLUMNS = "from to cover compared before after lost gained doubtful net percent".split()


@dataclass(frozen=True)
class Wetlands:
    """The results of a mapping. Areas are in hectares, and change is over the pixels that both periods show."""

    classifier: WindowClassifier
    totals: AreaTotals
    legend: list[LegendEntry]
    accuracy: dict[str, AccuracyAssessment]  # by what each forest learned from: a period, or "table"
    carried: dict[str, float]  # in a period that the forest did not learn from: the share of labels that it matches
    files: list[Path]
    previews: NDArray[np.uint8]  # the maps, subsampled
    colours: NDArray[np.float32]  # the composites, subsampled
    training_path: Path
    training_notes: list[str]

    @property
    def mosaic(self) -> Mosaic:
        """The scenes that were mapped."""
        return self.classifier.mosaic

    @property
    def periods(self) -> list[str]:
        """The periods' names, oldest first."""
        return [period.name for period in self.mosaic.periods]

    @property
    def classes(self) -> list[str]:
        """The names of all classes."""
        return [entry.name for entry in self.legend]

    @property
    def wetland(self) -> list[str]:
        """The names of the classes that are wetland."""
        return [name for name, chosen in zip(self.classes, self.classifier.is_wetland, strict=True) if chosen]

    @property
    def areas(self) -> pd.DataFrame:
        """The area of each class in what each period shows. Clouds differ between periods, so do not subtract rows."""
        return pd.DataFrame(self.totals.areas[:, :-1], pd.Index(self.periods, name="period"), self.classes)

    @property
    def common_areas(self) -> pd.DataFrame:
        """The area of each class, over the pixels that every period shows."""
        return pd.DataFrame(self.totals.common[:, :-1], self.areas.index, self.classes)

    @property
    def transitions(self) -> dict[tuple[str, str], pd.DataFrame]:
        """For each pair of periods, the area that went from a row's class to a column's."""
        rows = pd.Index(self.classes, name="class")
        return {
            (self.periods[before], self.periods[after]): pd.DataFrame(matrix[:-1, :-1], rows, self.classes)
            for (before, after), matrix in zip(self.classifier.pairs, self.totals.changes.sum(axis=1), strict=True)
        }

    @property
    def change(self) -> pd.DataFrame:
        """Of the wetland as a whole; or of each class, if none is wetland.

        `doubtful` is the part of the loss and gain where a period has under three clear scenes.
        """
        covers = {"wetland": self.wetland} if self.wetland else {name: [name] for name in self.classes}
        poorly_seen = self.totals.changes[:, 0, :-1, :-1]
        rows = []
        for (pair, matrix), uncertain in zip(self.transitions.items(), poorly_seen, strict=True):
            hectares = matrix.to_numpy()
            for cover, names in covers.items():
                chosen = matrix.index.isin(names)
                before = hectares[chosen].sum()
                after = hectares[:, chosen].sum()
                lost = hectares[chosen][:, ~chosen].sum()
                gained = hectares[~chosen][:, chosen].sum()
                doubtful = uncertain[chosen[:, None] != chosen].sum()
                net = after - before
                percent = 100 * net / before if before else np.nan
                rows.append([*pair, cover, hectares.sum(), before, after, lost, gained, doubtful, net, percent])
        return pd.DataFrame(rows, columns=CHANGE_COLUMNS)

    @property
    def agreement(self) -> dict[str, Confusion]:
        """Each period's agreement with the reference map."""
        sides = np.column_stack([self.classifier.is_wetland, ~self.classifier.is_wetland])
        return {
            name: Confusion.of(reference.wetland_and_other(hectares)[:, :-1] @ sides, TWO_CLASSES)
            for name, hectares in zip(self.periods, self.totals.agreement, strict=False)
        }

    @property
    def ndvi(self) -> pd.DataFrame:
        """By date, over the pixels that are wetland in any period; or over all, if no class is wetland."""
        days, sensors = zip(*self.classifier.dates, strict=True)
        return self.totals.ndvi.series(days, sensors)

    @property
    def ndvi_trend(self) -> NdviTrend | None:
        """The trend of `ndvi`, or None if there are too few dates."""
        return ndvi_trend(self.ndvi)

    @property
    def importances(self) -> pd.Series[float]:
        """Each feature's importance, averaged over the forests."""
        return pd.DataFrame([forest.importances for forest in self.classifier.forests], columns=list(FEATURES)).mean()

    @property
    def notes(self) -> list[str]:
        """Warnings about the labels, the scenes and the periods."""
        notes = [*self.training_notes, *(note for each in self.accuracy.values() for note in each.notes)]
        if not self.wetland:
            notes.append("No class is named as wetland: give `wetland` for its change and its NDVI.")
        if unmasked := sum(not scene.mask for scene in self.mosaic.scenes):
            count = f"{unmasked} of {len(self.mosaic.scenes)}"
            notes.append(
                f"Scenes with no quality band ({count}): unless their clouds were masked, they count as ground."
            )
        seen = self.areas.sum(axis=1)
        notes += [
            f"{name} shows only {hectares / seen.max():.0%} of the ground that {seen.idxmax()} does: "
            "its own areas are too small, and its change is of that part."
            for name, hectares in seen.items()
            if hectares < MIN_SHARE_SEEN * seen.max()
        ]
        return list(dict.fromkeys([*notes, *self._season_warnings()]))

    def all_notes(self, sea: SeaLevelSummary | None) -> list[str]:
        """Return the warnings about the maps, and about any sea level."""
        return [*self.notes, *sea.notes] if sea else self.notes

    def _season_warnings(self) -> list[str]:
        """Compare the periods' circular means of the day of the year. Days in all seasons have a mean near zero."""
        points = []
        for period in self.mosaic.periods:
            days = np.array([scene.day.toordinal() for scene in self.mosaic.scenes_in(period)])
            points.append(np.exp(2j * np.pi * days / DAYS_PER_YEAR).mean())
        return [
            f"{name} was seen in another season than {self.periods[0]}, which can look like change."
            for name, point in zip(self.periods, points, strict=True)
            if abs(point - points[0]) > OTHER_SEASON_DISTANCE
        ]

    def to_dict(self, sea: SeaLevelSummary | None = None) -> dict[str, Any]:
        """Return all results as summary.json holds them. Its `format` is 1, and most keys are this class's properties.

        `accuracy` has the confusion matrix (whose rows are the labels), accuracy, kappa, and producer's and user's
        accuracy, for `blocked` and `random` validation. Names that end in `_wetland` count only wetland or not.
        `carried` is the share of labels that the map matches, in each period that no forest learned from.
        `sea_level` has the rate of rise, and each period's mean level.
        """
        grid = self.mosaic.grid
        trend = self.ndvi_trend
        return {
            "format": FORMAT,
            "grid": {
                "crs": grid.crs.to_string(),
                "width": grid.width,
                "height": grid.height,
                "metres": grid.pixel_metres,
            },
            "periods": {
                period.name: [scene.name for scene in self.mosaic.scenes_in(period)] for period in self.mosaic.periods
            },
            "classes": {entry.name: entry.value for entry in self.legend},
            "wetland": self.wetland,
            "accuracy": {name: each.to_dict() for name, each in self.accuracy.items()},
            "carried": self.carried,
            "areas": self.areas.round(2).to_dict("index"),
            "common_areas": self.common_areas.round(2).to_dict("index"),
            "change": self.change.round(2).to_dict("records"),
            "agreement": {name: each.to_dict() for name, each in self.agreement.items()},
            "ndvi": self.ndvi.round(4).reset_index().to_dict("records"),
            "ndvi_trend": trend and trend._asdict(),
            "files": self.files,
            "notes": self.all_notes(sea),
            "sea_level": sea.to_dict() if sea else None,
        }
