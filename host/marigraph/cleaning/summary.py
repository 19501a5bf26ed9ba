"""What a cleaning found, in a few rows."""

import numpy as np
import pandas as pd

from marigraph_core.quality import RAISED_ABOVE, Flag, Reason

_CAUSE = ["trigger", "threshold", "threshold_term"]


def counts(cleaned: pd.DataFrame) -> pd.DataFrame:
    """Return the number of rows with each pair of flag and reason, from the result of `clean`."""
    reasons = cleaned["reason"].cat.codes.to_numpy() + 1
    totals = np.bincount(cleaned["flag"].to_numpy(np.int16) * len(Reason) + reasons)
    rows = []
    for pair in np.flatnonzero(totals).tolist():
        flag, reason = divmod(pair, len(Reason))
        rows.append((flag, Flag(flag).name.lower().replace("_", " "), Reason(reason).label, totals[pair]))
    return pd.DataFrame(rows, columns=["flag", "meaning", "reason", "rows"])


def alerts(cleaned: pd.DataFrame) -> pd.DataFrame:
    """Return each alert's onset, end, highest level, largest departure and cause. `cleaned` is indexed by time."""
    ordered = cleaned.loc[cleaned.index.notna(), ["alert", "flag", "departure", *_CAUSE]].sort_index(kind="stable")
    raised = ordered["alert"].to_numpy() > RAISED_ABOVE
    rows = []
    for start, end in np.flatnonzero(np.diff(raised, prepend=False, append=False)).reshape(-1, 2):
        event = ordered.iloc[start:end]
        departure = event["departure"].where(event["flag"] < Flag.REJECTED)
        peak = max(departure.min(), departure.max(), key=abs)
        rows.append((event.index[0], event.index[-1], event["alert"].max(), peak, *event[_CAUSE].iloc[0]))
    return pd.DataFrame(rows, columns=["onset", "end", "alert", "peak", *_CAUSE]).astype({"peak": float})
