"""What a mapping found, as tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from marigraph.wetlands import reference
from marigraph.wetlands.accuracy import TWO_CLASSES, Assessment, Confusion
from marigraph.wetlands.bands import FEATURES
from marigraph.wetlands.geotiff import Entry
from marigraph.wetlands.greenness import NdviTrend, ndvi_trend
from marigraph.wetlands.windows import Job, Tally

FORMAT = 1  # of summary.json
OTHER_SEASON = 1.2  # about eleven weeks apart
MUCH_HIDDEN = 0.9  # a period that shows less than this share of what the best one does


@dataclass(frozen=True)
class Wetlands:
    """Areas are in hectares. Change is counted only over the pixels that both periods show."""

    job: Job
    tally: Tally
    legend: list[Entry]
    accuracy: dict[str, Assessment]  # by what each forest learned from: a period, or "table"
    carried: dict[str, float]  # in a period that the forest did not learn from: the share of labels that it repeats
    files: list[Path]
    previews: NDArray[np.uint8]  # the maps, thinned
    colours: NDArray[np.float32]  # the composites, thinned
    training_notes: list[str]

    @property
    def periods(self) -> list[str]:
        return [period.name for period in self.job.mosaic.periods]

    @property
    def classes(self) -> list[str]:
        return [entry.name for entry in self.legend]

    @property
    def wetland(self) -> list[str]:
        return [name for name, chosen in zip(self.classes, self.job.is_wetland, strict=True) if chosen]

    @property
    def areas(self) -> pd.DataFrame:
        """Of each class in each period, over whatever that period shows. Do not subtract its rows."""
        return pd.DataFrame(self.tally.areas[:, :-1], pd.Index(self.periods, name="period"), self.classes)

    @property
    def common_areas(self) -> pd.DataFrame:
        """The same, over the pixels that every period shows."""
        return pd.DataFrame(self.tally.common[:, :-1], self.areas.index, self.classes)

    @property
    def transitions(self) -> dict[tuple[str, str], pd.DataFrame]:
        """For each period and the next, and for the first and the last: a row's class became a column's."""
        rows = pd.Index(self.classes, name="class")
        return {
            (self.periods[before], self.periods[after]): pd.DataFrame(matrix[:-1, :-1], rows, self.classes)
            for (before, after), matrix in zip(self.job.pairs, self.tally.changes.sum(axis=1), strict=True)
        }

    @property
    def change(self) -> pd.DataFrame:
        """Of the wetland as a whole; or of each class, if none is wetland.

        `doubtful` is the part of the loss and gain where a period has under three clear looks.
        """
        covers = {"wetland": self.wetland} if self.wetland else {name: [name] for name in self.classes}
        rows = []
        for (pair, matrix), unsure in zip(self.transitions.items(), self.tally.changes[:, 0, :-1, :-1], strict=True):
            for cover, names in covers.items():
                chosen, hectares = matrix.index.isin(names), matrix.to_numpy()
                before, after = hectares[chosen].sum(), hectares[:, chosen].sum()
                lost, gained = hectares[chosen][:, ~chosen].sum(), hectares[~chosen][:, chosen].sum()
                percent = 100 * (after - before) / before if before else np.nan
                doubtful = unsure[chosen[:, None] != chosen].sum()
                rows.append(
                    [*pair, cover, hectares.sum(), before, after, lost, gained, doubtful, after - before, percent]
                )
        return pd.DataFrame(
            rows, columns="from to cover compared before after lost gained doubtful net percent".split()
        )

    @property
    def agreement(self) -> dict[str, Confusion]:
        """With the reference map, by period."""
        sides = np.column_stack([self.job.is_wetland, ~self.job.is_wetland])
        return {
            name: Confusion.of(reference.settle(hectares)[:, :-1] @ sides, TWO_CLASSES)
            for name, hectares in zip(self.periods, self.tally.agreement, strict=False)
        }

    @property
    def ndvi(self) -> pd.DataFrame:
        """By date, over the pixels that are wetland in any period; or over all, if no class is wetland."""
        days, sensors = zip(*self.job.dates, strict=True)
        return self.tally.ndvi.series(days, sensors)

    @property
    def ndvi_trend(self) -> NdviTrend | None:
        return ndvi_trend(self.ndvi)

    @property
    def importances(self) -> "pd.Series[float]":
        return pd.DataFrame([forest.importances for forest in self.job.forests], columns=list(FEATURES)).mean()

    @property
    def notes(self) -> list[str]:
        notes = [*self.training_notes, *(note for each in self.accuracy.values() for note in each.notes)]
        if not self.wetland:
            notes.append("No class is named as wetland: give --wetland CLASS for its change and its NDVI.")
        if unmasked := sum(not scene.mask for scene in self.job.mosaic.scenes):
            count = f"{unmasked} of {len(self.job.mosaic.scenes)}"
            notes.append(
                f"Scenes with no quality band ({count}): unless their clouds were masked, they pass for ground."
            )
        seen = self.areas.sum(axis=1)
        notes += [
            f"{name} shows only {hectares / seen.max():.0%} of the ground that {seen.idxmax()} does: "
            "its own areas are too small, and its change is of that part."
            for name, hectares in seen.items()
            if hectares < MUCH_HIDDEN * seen.max()
        ]
        return list(dict.fromkeys([*notes, *self._seasons()]))

    def _seasons(self) -> list[str]:
        """Each period's days as a point in the circle of the year: near its centre if they are spread round it."""
        mosaic = self.job.mosaic
        days = [[each.day.toordinal() for each in mosaic.scenes if period.holds(each)] for period in mosaic.periods]
        points = [np.exp(2j * np.pi * np.array(each) / 365.2425).mean() for each in days]
        return [
            f"{name} was seen in another season than {self.periods[0]}, which can pass for change."
            for name, point in zip(self.periods, points, strict=True)
            if abs(point - points[0]) > OTHER_SEASON
        ]

    def to_dict(self) -> dict[str, Any]:
        grid, trend = self.job.mosaic.grid, self.ndvi_trend
        return {
            "format": FORMAT,
            "grid": {
                "crs": grid.crs.to_string(),
                "width": grid.width,
                "height": grid.height,
                "metres": grid.pixel_metres,
            },
            "periods": {
                period.name: [scene.name for scene in self.job.mosaic.scenes if period.holds(scene)]
                for period in self.job.mosaic.periods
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
            "notes": self.notes,
        }
