"""The station's sea level over the same periods as the maps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from marigraph.trends import Trend, fit_trend
from marigraph.wetlands.composite import Period
from marigraph_core.errors import InputError


@dataclass(frozen=True)
class Sea:
    station: str
    monthly: "pd.Series[float]"
    trend: Trend | None  # None if the record is too short
    by_period: pd.DataFrame  # `level` in metres, less the seasons where there is a trend; and `months`
    notes: list[str]

    @classmethod
    def of(cls, levels: pd.DataFrame, periods: Sequence[Period]) -> "Sea":
        from marigraph.means import monthly_means

        try:
            trend = fit_trend(levels)
            monthly, steady, notes = trend.means["level"], trend.means["deseasoned"], trend.notes
        except InputError as error:
            monthly = steady = monthly_means(levels)["level"].dropna()
            trend, notes = None, [str(error)]
        if monthly.empty:
            raise InputError("The sea level has no complete month: give a longer record.")
        parts = [steady.loc[str(period.first) : str(period.last)] for period in periods]
        columns = {"level": [part.mean() for part in parts], "months": [len(part) for part in parts]}
        by_period = pd.DataFrame(columns, pd.Index([period.name for period in periods], name="period"))
        return cls(
            levels.attrs.get("station") or "", monthly, trend, by_period, [f"Sea level: {note}" for note in notes]
        )

    def to_dict(self) -> dict[str, Any]:
        relative = self.trend.relative._asdict() if self.trend else None
        return {"station": self.station, "relative": relative, "periods": self.by_period.round(4).to_dict("index")}
