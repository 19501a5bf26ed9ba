"""The Diebold-Mariano test: is one forecaster's squared error really smaller than another's?"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtr

from marigraph.metrics import SHOWN, Scores, scores
from marigraph.study.arrays import numbers
from marigraph.study.lags import acf
from marigraph_core.errors import InputError

COMPARED = SHOWN | {"dm": ("DM", 1, ".2f"), "p_value": ("p", 1, ".3f")}


class Difference(NamedTuple):
    statistic: float  # negative where the first forecaster is the better
    p_value: float  # two-sided


def diebold_mariano(observed: ArrayLike, first: ArrayLike, second: ArrayLike, lead: int = 1) -> Difference:
    """Compare two forecasts of the same values, in time order, made `lead` steps ahead. Rows with a gap are left out.

    The small-sample correction is that of Harvey, Leybourne and Newbold (1997). Sea-level errors come in spells even
    one step ahead, so the variance is Newey and West's over the square root of the length, or twice the lead if more.
    """
    series = [np.asarray(values, dtype=float) for values in (observed, first, second)]
    if len({values.shape for values in series}) > 1 or lead < 1:
        raise InputError("The test needs three series of one length, and a lead of at least 1.")
    loss = (series[1] - series[0]) ** 2 - (series[2] - series[0]) ** 2
    loss = numbers(loss[np.isfinite(loss)], at_least=max(8, 4 * lead))
    size = len(loss)
    if np.ptp(loss) == 0:
        return Difference(float(np.copysign(np.inf, loss[0])), 0.0) if loss[0] else Difference(0.0, 1.0)
    reach = max(int(np.sqrt(size)), 2 * lead)
    weights = 1 - np.arange(1, reach + 1) / (reach + 1)
    variance = loss.var() * (1 + 2 * weights @ acf(loss, reach)[1:]) / size
    statistic = loss.mean() / np.sqrt(variance) * np.sqrt((size + 1 - 2 * lead + lead * (lead - 1) / size) / size)
    return Difference(float(statistic), float(2 * stdtr(size - 1, -abs(statistic))))


def compare(forecasts: pd.DataFrame, against: str, lead: int = 1, observed: str = "observed") -> pd.DataFrame:
    """Score every other column on the rows that all have. `dm` is negative where one beats the column `against`."""
    shared = forecasts.dropna()
    if len(shared) < (least := max(8, 4 * lead)):
        raise InputError(f"The levels and their forecasts share only {len(shared)} times, and scoring needs {least}.")
    rows = {}
    for name in shared.columns.drop(observed):
        test = diebold_mariano(shared[observed], shared[name], shared[against], lead)
        rows[name] = scores(shared[observed], shared[name])._asdict()
        if name != against:
            rows[name] |= {"dm": test.statistic, "p_value": test.p_value}
    columns = [*Scores._fields, "dm", "p_value"]
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="model"), columns)


def readable(compared: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """`compare`'s table as it is shown to people, and the format of each column."""
    table = pd.DataFrame({heading: compared[name] * factor for name, (heading, factor, _) in COMPARED.items()})
    return table.rename_axis("Model"), {heading: form for heading, _, form in COMPARED.values()}
