"""The Diebold-Mariano test: is one forecaster's squared error really smaller than another's?"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr

from marigraph.metrics import SHOWN, Scores, scores
from marigraph.study.arrays import checked_array
from marigraph.study.lags import acf
from marigraph_core.errors import InputError

COMPARED = SHOWN | {"dm": ("DM", 1, ".2f"), "p_value": ("p", 1, ".3f")}


class DieboldMariano(NamedTuple):
    """The result of the test."""

    statistic: float  # negative where the first forecaster is the better
    p_value: float  # two-sided


def min_test_rows(lead: int) -> int:
    """Return the fewest forecasts that the test can compare."""
    return max(8, 4 * lead)


def diebold_mariano(observed: ArrayLike, first: ArrayLike, second: ArrayLike, lead: int = 1) -> DieboldMariano:
    """Compare two forecasts of the same values, in time order, made `lead` steps ahead. Rows with a gap are left out.

    The small-sample correction is that of Harvey, Leybourne and Newbold (1997). Sea-level errors are autocorrelated
    even one step ahead, so the variance is Newey and West's. Its window is the square root of the length, and at least
    twice the lead.
    """
    series = [np.asarray(values, dtype=float) for values in (observed, first, second)]
    if len({values.shape for values in series}) > 1 or lead < 1:
        raise InputError("The test needs three series of one length, and a lead of at least 1.")
    loss = (series[1] - series[0]) ** 2 - (series[2] - series[0]) ** 2
    loss = checked_array(loss[np.isfinite(loss)], at_least=min_test_rows(lead))
    size = len(loss)
    if np.ptp(loss) == 0:
        return DieboldMariano(float(np.copysign(np.inf, loss[0])), 0.0) if loss[0] else DieboldMariano(0.0, 1.0)
    max_lag = max(int(np.sqrt(size)), 2 * lead)
    weights = 1 - np.arange(1, max_lag + 1) / (max_lag + 1)
    variance = loss.var() * (1 + 2 * weights @ acf(loss, max_lag)[1:]) / size
    correction = np.sqrt((size + 1 - 2 * lead + lead * (lead - 1) / size) / size)
    statistic = loss.mean() / np.sqrt(variance) * correction
    return DieboldMariano(float(statistic), float(2 * stdtr(size - 1, -abs(statistic))))


def compare(forecasts: pd.DataFrame, against: str, lead: int = 1, observed: str = "observed") -> pd.DataFrame:
    """Score every other column on the rows that all have. `dm` is negative where one beats the column `against`."""
    shared = forecasts.dropna()
    least = min_test_rows(lead)
    if len(shared) < least:
        raise InputError(f"The levels and their forecasts share only {len(shared)} times, and scoring needs {least}.")
    rows = {}
    for name in shared.columns.drop(observed):
        test = diebold_mariano(shared[observed], shared[name], shared[against], lead)
        rows[name] = scores(shared[observed], shared[name])._asdict()
        if name != against:
            rows[name] |= {"dm": test.statistic, "p_value": test.p_value}
    columns = [*Scores._fields, "dm", "p_value"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="model"), columns)


def format_scores(compared: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return `compare`'s table as it is shown to people, and the format of each column."""
    table = pd.DataFrame({heading: compared[name] * factor for name, (heading, factor, _) in COMPARED.items()})
    return table.rename_axis("Model"), {heading: form for heading, _, form in COMPARED.values()}
