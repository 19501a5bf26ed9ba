"""The spike remover on real tsunami records with made-up spikes, beside a Hampel filter.

    MARIGRAPH_DATA=FOLDER python benchmarks/spike_figures.py

Spikes last one to three samples, and are of 8 cm to 3 m. The Hampel filter gets the best of 27 settings for these
very records, and the product gets its defaults.
"""

import os
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

# isort: split
from alert_figures import is_fine, records

# isort: split
import marigraph
from marigraph_core.quality import Flag

SAMPLES_BETWEEN_SPIKES = 60
# A spike is at least this many times the local second difference, so that a person could see it.
CLEARANCE = 4
HAMPEL_SETTINGS = list(product((3, 5, 7), (1, 2, 4), (0.04, 0.08, 0.16)))


def with_spikes(level, rng):
    """Return the levels with spikes added, and which samples are spikes."""
    roughness = level.diff().diff().abs().rolling(31, center=True, min_periods=1).quantile(0.75).fillna(0)
    offset = np.zeros(len(level))
    for block in range(SAMPLES_BETWEEN_SPIKES, len(level) - SAMPLES_BETWEEN_SPIKES, SAMPLES_BETWEEN_SPIKES):
        start = block + rng.integers(SAMPLES_BETWEEN_SPIKES // 2)
        size = max(np.exp(rng.uniform(np.log(0.08), np.log(3))), CLEARANCE * roughness.iloc[start])
        offset[start : start + rng.integers(1, 4)] = rng.choice([-1, 1]) * size
    return (level + offset).round(3), offset != 0


def hampel(level, window, sigmas, floor_m):
    windows = sliding_window_view(np.pad(level.ffill().bfill(), window // 2, "edge"), window)
    median = np.median(windows, axis=1)
    deviation = 1.4826 * np.median(np.abs(windows - median[:, None]), axis=1)
    return np.abs(level.to_numpy() - median) > np.maximum(sigmas * deviation, floor_m)


def count_errors(cases, rejects):
    """Return the numbers of spikes that were kept, and of real samples that were lost."""
    kept = 0
    lost = 0
    for level, is_spike in cases:
        is_present = level.notna().to_numpy()
        is_rejected = rejects(level)
        kept += np.count_nonzero(is_present & is_spike & ~is_rejected)
        lost += np.count_nonzero(is_present & ~is_spike & is_rejected)
    return kept, lost


def main(folder):
    rng = np.random.default_rng(0)
    day = np.timedelta64(1, "D")
    cases = [
        with_spikes(level[arrival - day : arrival + day], rng)
        for _, arrival, level in records(folder)
        if pd.notna(arrival) and is_fine(level)
    ]
    ours = count_errors(cases, lambda level: (marigraph.clean(level)["flag"] == Flag.REJECTED).to_numpy())
    peers = [count_errors(cases, lambda level, each=each: hampel(level, *each)) for each in HAMPEL_SETTINGS]

    spikes = sum(np.count_nonzero(is_spike & level.notna()) for level, is_spike in cases)
    samples = sum(level.count() for level, _ in cases)
    print(f"{len(cases)} records hold {samples:,} samples, of which {spikes:,} are spikes.\n")
    print("| Method | Spikes kept | Real samples lost |")
    print("|---|---|---|")
    for method, (kept, lost) in {"Marigraph": ours, "Hampel filter": min(peers, key=sum)}.items():
        print(f"| {method} | {kept} | {lost} |")


if __name__ == "__main__":
    if "MARIGRAPH_DATA" not in os.environ:
        sys.exit("Set MARIGRAPH_DATA to the folder of real records.")
    main(Path(os.environ["MARIGRAPH_DATA"]))
