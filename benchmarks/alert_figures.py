"""The alert's figures on real records, beside the rule of the IDSL's firmware.

    MARIGRAPH_DATA=FOLDER python benchmarks/alert_figures.py [--ablation]

The folder holds `records/` and `corpus/`, each with an `index.csv` that gives each record's kind and arrival time.
--ablation also scores them without each of several rules in turn.
"""

import os
import re
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy import signal

import marigraph
from marigraph_core.cleaning import parameters

# The detector was designed and tuned without these stations.
LEFT_OUT = ("aburatsu", "caldera", "coquimbo", "heiligenhafen", "huasco", "nuuk", "papeete", "talcahuano")
HOUR = pd.Timedelta("1h")
EARLY = pd.Timedelta("10min")  # an arrival may be labelled this much too late
HIGH_SEA_M = 0.4
# Each of these values switches one rule off.
WITHOUT_RULE = {
    "SEA_STATE_RATIO": 0.0,
    "RECURRING_RATIO": 0.0,
    "NOISE_RATIO": 0.0,
    "TIDE_ERROR_SHARE": 0.0,
    "YOUNG_FLOOR_SHARE": 0.0,
}


def records(folder):
    """Yield the name, the arrival time and the levels of each real record of a tsunami or of a quiet sea."""
    for part, suffix in (("records", ".csv"), ("corpus", ".csv.gz")):
        for row in pd.read_csv(folder / part / "index.csv").itertuples():
            if row.kind in ("tsunami", "quiet") and not row.name.startswith("made_up"):
                table = pd.read_csv(folder / part / f"{row.name}{suffix}", usecols=["time", "level"])
                level = table.set_index(pd.to_datetime(table["time"], utc=True, format="ISO8601"))["level"]
                yield row.name, pd.to_datetime(row.arrival, utc=True), level


def is_fine(level):
    return level.index.to_series().diff().median() <= pd.Timedelta("1min")


def idsl_is_raised(level):
    """The firmware compares straight-line forecasts from the last 5 and the last 50 levels, a minute apart."""
    values = level.ffill().bfill().to_numpy()

    def forecast(count):
        design = np.vander(np.arange(0, -count, -1), 2)
        weights = np.linalg.pinv(design)[1]
        return signal.lfilter(weights, 1, values - values[0])

    difference = pd.Series(forecast(5) - forecast(50), level.index)
    spread = difference.rolling(25, min_periods=1).std(ddof=0).shift(25).fillna(0)
    return difference.abs() > 4 * spread + 0.1


def hourly_range(level):
    """From crest to trough over the hour before each sample, without the tide and without lone spikes."""
    minutes = level.rolling(3, center=True, min_periods=1).median().resample("1min").mean()
    minutes = minutes.interpolate(limit_direction="both")
    tide = signal.sosfiltfilt(signal.butter(4, 1 / 180, fs=1, output="sos"), minutes)
    hour = (minutes - tide).rolling(60, min_periods=1)
    return (hour.max() - hour.min()).reindex(level.index, method="ffill")


def count_alerts(is_raised):
    """Alerts that are less than an hour apart count as one."""
    times = is_raised.index[is_raised].to_series()
    return int((~(times.diff() <= HOUR)).sum())


def score(level, arrival, is_raised):
    hours_a_sample = level.index.to_series().diff().median() / HOUR
    is_before = ~(level.index >= arrival - EARLY)
    figures = {
        "quiet days": level[is_before].count() * hours_a_sample / 24,
        "false alerts": count_alerts(is_raised[is_before]),
    }
    if pd.isna(arrival):
        return figures
    minutes = (level.index[is_raised & ~is_before] - arrival) / pd.Timedelta("1min")
    span = hourly_range(level)
    usual = span[is_before].median() if is_before.sum() * hours_a_sample > 2 else 0.0
    is_high = (span > max(HIGH_SEA_M, 3 * usual)) & (level.index >= arrival) & (level.index <= arrival + 48 * HOUR)
    return figures | {
        "tsunamis": 1,
        "delay": float(np.clip(minutes.min(), 0, 60)) if len(minutes) else 60.0,
        "missed": not (minutes <= 180).any(),
        "high hours": is_high.sum() * hours_a_sample,
        "covered hours": (is_high & is_raised).sum() * hours_a_sample,
    }


def print_row(title, rows):
    total = rows.sum(numeric_only=True)
    print(
        f"| {title} | {total['tsunamis']:.0f} | {rows['delay'].mean():.1f} | {rows['missed'].sum():.0f} "
        f"| {total['covered hours'] / total['high hours']:.1%} "
        f"| {total['false alerts']:.0f} in {total['quiet days']:.0f} days |"
    )


def main(folder):
    rows = []
    for name, arrival, level in records(folder):
        labels = {"is_fine": is_fine(level), "is_left_out": re.sub(r"_\d{4}.*", "", name) in LEFT_OUT}
        is_raised = marigraph.clean(level)["alert"] > 2
        rows.append(labels | {"method": "Marigraph"} | score(level, arrival, is_raised))
        if labels["is_fine"]:
            rows.append(labels | {"method": "IDSL"} | score(level, arrival, idsl_is_raised(level)))
        for rule, value in WITHOUT_RULE.items() if "--ablation" in sys.argv else ():
            with mock.patch.object(parameters, rule, value):
                is_raised = marigraph.clean(level)["alert"] > 2
            rows.append(labels | {"method": f"{rule} = {value}"} | score(level, arrival, is_raised))
    table = pd.DataFrame(rows)

    print("| Records | Tsunamis | Mean delay, min | No alert in 3 h | High seas covered | False alerts |")
    print("|---|---|---|---|---|---|")
    groups = {
        "All at 1 minute": table["is_fine"],
        "Stations left out": table["is_fine"] & table["is_left_out"],
        "At 3 to 6 minutes": ~table["is_fine"],
    }
    for title, chosen in groups.items():
        for method, of_method in table[chosen].groupby("method", sort=False):
            print_row(f"{title}: {method}", of_method)


if __name__ == "__main__":
    if "MARIGRAPH_DATA" not in os.environ:
        sys.exit("Set MARIGRAPH_DATA to the folder of real records.")
    main(Path(os.environ["MARIGRAPH_DATA"]))
