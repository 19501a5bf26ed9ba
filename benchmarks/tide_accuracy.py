"""Tidal constants beside UTide's, TICON's and NOAA's, and what short records give. Needs $MARIGRAPH_DATA.

`--full` adds UTide on each whole record, which takes 2 GB.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import utide

from marigraph.formats import read
from marigraph.tides import fit_tide, load_tide

DATA = Path(os.environ.get("MARIGRAPH_DATA") or sys.exit("Set MARIGRAPH_DATA to the folder of real records."))
SITES = {"funafuti": -8.5, "honiara": -9.43, "port_kembla": -34.47}
MAIN = ["M2", "S2", "N2", "K2", "K1", "O1", "P1", "Q1"]


def apart(ours, theirs):
    """Differences of amplitude and of phase."""
    ours, theirs = ours.reindex(MAIN), theirs.reindex(MAIN)
    return (ours.amplitude - theirs.amplitude).abs(), ((ours.phase - theirs.phase + 180) % 360 - 180).abs()


def held(found, whole):
    """The percentage of intervals that hold the long fit's amplitude and phase."""
    found = found.reindex(MAIN)
    amplitude, phase = apart(found, whole.constituents)
    return 100 * pd.concat([amplitude <= found.amplitude_ci, phase <= found.phase_ci]).mean()


def by_utide(levels, tide, intervals="linear"):
    times = levels.index.tz_localize(None)
    fit = utide.solve(times, levels.to_numpy(), lat=tide.latitude, conf_int=intervals, verbose=False)
    columns = {"amplitude": "A", "phase": "g", "amplitude_ci": "A_ci", "phase_ci": "g_ci"}
    return pd.DataFrame({ours: fit[theirs] for ours, theirs in columns.items() if theirs in fit}, fit.name)


def beside_peers(site, levels, tide):
    ticon = load_tide(next((DATA / "harmonics").glob(f"{site}*")))
    print(f"{site}: TICON-4 {1000 * max(abs(tide.constants[name] - ticon.constants[name]) for name in MAIN):.1f} mm")
    if "--full" in sys.argv:
        amplitude, phase = apart(tide.constituents, by_utide(levels, tide, "none"))
        print(f"{site}: UTide {1000 * amplitude.max():.3f} mm, {phase.max():.3f}°")


def short_record(levels, whole, start, days):
    """The error of the next 90 days' tide with and without inference, and how often intervals hold the long fit."""
    piece = levels.iloc[start : start + 24 * days]
    after = pd.date_range(piece.index[-1], periods=24 * 90, freq="h")
    fits = [fit_tide(piece, whole.latitude, infer=infer) for infer in (True, False)]
    errors = (1000 * (fit.predict(after) - whole.predict(after)).std() for fit in fits)
    return *errors, held(fits[0].constituents, whole), held(by_utide(piece, whole), whole) if days == 365 else np.nan


def honolulu():
    folder = DATA / "harmonics/noaa_honolulu"
    theirs = pd.read_csv(folder / "predictions.csv", index_col=0, parse_dates=True).iloc[:, 0]
    ours = load_tide(folder / "1612340.json").above("MLLW").predict(theirs.index)
    print(
        f"Honolulu: NOAA's predictions {1000 * np.sqrt(np.mean((ours.to_numpy() - theirs.to_numpy()) ** 2)):.1f} mm RMS"
    )


if __name__ == "__main__":
    honolulu()
    results = {days: [] for days in (2, 7, 30, 90, 365, 1826)}
    for site, latitude in SITES.items():
        levels = read(sorted((DATA / "hourly" / site).iterdir()))["level"].dropna()
        whole = fit_tide(levels, latitude)
        beside_peers(site, levels, whole)
        for days, rows in results.items():
            starts = np.linspace(0, len(levels) - 24 * days, 20).astype(int)
            rows += [short_record(levels, whole, start, days) for start in starts]
    for days, rows in results.items():
        print("| {} days | {:.0f} mm | {:.0f} mm | {:.0f}% | UTide {:.0f}% |".format(days, *np.mean(rows, axis=0)))
