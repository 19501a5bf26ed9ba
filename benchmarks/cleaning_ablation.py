"""What each part of the live cleaner contributes: the same made-up records, with one part at a time taken out.

python benchmarks/cleaning_ablation.py
"""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

import timing  # noqa: F401  (it puts the tests' made-up seas on the path)
from cleaner_support import HOUR, MINUTE, blind_band, cleaned, delay, ragged, sea, wave
from marigraph_core.cleaning.faults import ends, flats, fronts, jumps, pca, swings
from marigraph_core.cleaning.tsunami import seiche, tide

EVENT = 20 * HOUR
PARTS = {
    "Nothing": nullcontext(),
    "The PCA's search": patch.object(pca, "search", lambda *_: None),
    "The PCA's learning": patch.object(pca, "refresh", lambda model, first=pca.refresh: model.learnt or first(model)),
    "The second opinion on spikes": patch.object(swings, "is_swinging", lambda *_: False),
    "Following jumps": patch.object(jumps, "follow", lambda jump, *_: setattr(jump, "size", 0.0) or jumps.RETURNED),
    "Fronts": patch.object(fronts, "follow", lambda front, *_: setattr(front, "zigzags", 1)),
    "Still readings": patch.object(flats, "follow", lambda *_: None),
    "The ends of the scale": patch.object(ends, "side_of", lambda *_: 0),
    "The tide's harmonics": patch.multiple(tide, LIKELY=(0,) * 5, WANDER=(0,) * 5, SURGE=0.2),
    "The seiche's forecast": patch.object(seiche, "_fit", lambda *_: None),
}


def records(seed):
    """Yields times, levels, which are bad (None where that is unclear), whether there is a wave, and the site."""
    rng = np.random.default_rng(seed)
    time, level = sea(22, tide=rng.uniform(0.3, 3), noise=rng.uniform(0.002, 0.01), seed=seed)
    good = np.zeros(len(time), bool)
    for share in (0.02, 0.17):
        bad = rng.random(len(time)) < share
        yield time, level + bad * np.exp(rng.uniform(np.log(0.08), np.log(2), len(time))), bad, False, {}
    yield time, *ragged(time, level, EVENT, 30 * MINUTE, rng, rng.uniform(1, 7), 0.85), False, {}
    yield time, level + rng.uniform(-3, 3) * (time > EVENT), good, False, {}
    _, large = sea(22, tide=4.5, seed=seed)
    yield time, blind_band(large, rng.uniform(6, 10), 0.35, rng), None, False, {}
    yield time, np.maximum(large, 6), None, False, {"bed_level": 6}
    period = rng.uniform(10, 30) * MINUTE
    rising = np.clip((time - EVENT) / period, 0, 1) ** 0.5
    yield time, large + rising * wave(time, EVENT, 0.15, period), good, True, {}
    yield time, sea(22, seiche=0.04, seed=seed)[1] + rising * wave(time, EVENT, 0.2, period), good, True, {}
    yield time, np.clip(level + wave(time, EVENT, 6, period), 3, 13), good, True, {"lowest": 3, "highest": 13}
    _, small = sea(22, seed=seed)
    yield time, np.clip(small + wave(time, EVENT, 6, period), 5, 11), good, True, {}


def score():
    passed, lost, false, delays = 0, 0, 0, []
    for seed in range(8):
        for time, level, bad, has_wave, site in records(seed):
            result = cleaned(time, level.round(3), **site)
            if bad is not None:
                passed += (bad & (result.flag < 4)).sum()
                lost += (~bad & (result.flag == 4)).sum()
            minutes = delay(result, EVENT)
            false += minutes < (0 if has_wave else np.inf)
            if has_wave and minutes >= 0:
                delays.append(min(minutes, 60))
    return passed, lost, false, f"{np.mean(delays):.1f}", delays.count(60)


if __name__ == "__main__":
    print("| Taken out | Faults let through | Real samples lost | False alerts | Delay, min | Waves missed |")
    print("|---|---|---|---|---|---|")
    for name, without in PARTS.items():
        with without:
            print("|", " | ".join(map(str, [name, *score()])), "|", flush=True)
