"""The station's sea level over the same periods as the maps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from marigraph.means import monthly_means
from marigraph.trends import Trend, fit_trend
from marigraph.wetlands.composite import CompositePeriod
from marigraph_core.errors import InputError


@dataclass(frozen=True)
class SeaLevelSummary:
    """Monthly means, their trend, and the mean of each period."""

    station: str
    sources: list[str]  # where the levels came from, for the report
    monthly: "pd.Series[float]"
    trend: Trend | None  # None if the record is too short
    by_period: pd.DataFrame  # `level` in metres, without the seasons if there is a trend; and the number of `months`
    notes: list[str]

    @classmethod
    def of(cls, levels: pd.DataFrame, periods: Sequence[CompositePeriod], sources: Sequence[object] = ()) -> Self:
        """Summarise a table of levels at any sampling. Raises InputError if it has no complete month."""
        try:
            trend = fit_trend(levels)
            monthly = trend.means["level"]
            deseasoned = trend.means["deseasoned"]
            notes = trend.notes
        except InputError as error:
            trend = None
            monthly = deseasoned = monthly_means(levels)["level"].dropna()
            notes = [str(error)]
        if monthly.empty:
            raise InputError("The sea level has no complete month: give a longer record.")
        parts = [deseasoned.loc[str(period.first) : str(period.last)] for period in periods]
        columns = {"level": [part.mean() for part in parts], "months": [len(part) for part in parts]}
        by_period = pd.DataFrame(columns, pd.Index([period.name for period in periods], name="period"))
        station = levels.attrs.get("station") or ""
        notes = [f"Sea level: {note}" for note in notes]
        return cls(station, [str(source) for source in sources], monthly, trend, by_period, notes)

    def to_dict(self) -> dict[str, Any]:
        """Return the summary as summary.json holds it."""
        relative = self.trend.relative._asdict() if self.trend else None
        return {"station": self.station, "relative": relative, "periods": self.by_period.round(4).to_dict("index")}
