"""What a cleaning found, in a few rows."""

import numpy as np
import pandas as pd

from marigraph_core.quality import RAISED_ABOVE, Flag, Reason


def counts(cleaned: pd.DataFrame) -> pd.DataFrame:
    """The number of rows with each flag and reason."""
    pairs = cleaned["flag"].to_numpy(np.int16) * 128 + cleaned["reason"].cat.codes.to_numpy() + 1
    totals = np.bincount(pairs)
    rows = [
        (pair // 128, Flag(pair // 128).name.lower().replace("_", " "), Reason(pair % 128).label, totals[pair])
        for pair in np.flatnonzero(totals).tolist()
    ]
    return pd.DataFrame(rows, columns=["flag", "meaning", "reason", "rows"])


def alerts(cleaned: pd.DataFrame) -> pd.DataFrame:
    """Each alert's onset, end, highest level and largest departure. `cleaned` has times as its index."""
    ordered = cleaned.loc[cleaned.index.notna(), ["alert", "flag", "departure"]].sort_index(kind="stable")
    raised = ordered["alert"].to_numpy() > RAISED_ABOVE
    edges = np.flatnonzero(np.diff(raised, prepend=False, append=False)).reshape(-1, 2)
    rows = []
    for first, end in edges:
        event = ordered.iloc[first:end]
        departure = event["departure"].where(event["flag"] < Flag.REJECTED)
        peak = max(departure.min(), departure.max(), key=abs)
        rows.append((event.index[0], event.index[-1], event["alert"].max(), peak))
    return pd.DataFrame(rows, columns=["onset", "end", "alert", "peak"]).astype({"peak": float})
