"""How the cleaner takes waves that start abruptly, alone and beside a fault, and what it mistakes for one.

python benchmarks/cleaning_onsets.py
"""

import numpy as np

import timing  # noqa: F401  (it puts the tests' made-up seas on the path)
from cleaner_support import HOUR, MINUTE, between, cleaned, delay, ragged, sea, wave
from marigraph_core.compiled import run_compiled

EVENT = 5 * HOUR
CASES = 200


def spread(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def stretch(time, rng, start):
    """5 to 40 samples."""
    return between(time, start, rng.integers(5, 40) * time[1])


def nothing(time, level, rng):
    return level


def spike(time, level, rng):
    return level + rng.uniform(0.2, 3) * between(
        time, EVENT + rng.integers(-3, 5) * time[1], rng.integers(1, 4) * time[1]
    )


def step(time, level, rng):
    return level + rng.choice([-1, 1]) * rng.uniform(0.2, 2) * (time > EVENT - rng.integers(1, 30) * time[1])


def dropout(time, level, rng):
    start, seconds = EVENT - rng.integers(30) * time[1], rng.integers(5, 30) * time[1]
    return ragged(time, level, start, seconds, rng, fall=rng.uniform(2, 6))[0]


def wild(time, level, rng):
    start = EVENT - 40 * time[1] - rng.uniform(0, 30 * MINUTE)
    return level + spread(rng, 0.15, 3) * rng.uniform(-1, 1, len(time)) * stretch(time, rng, start)


def gaps(time, level, rng):
    return np.where(rng.random(len(time)) < 0.1, np.nan, level)


FAULTS = {
    "Nothing": nothing,
    "A spike of 1 to 3 samples at the onset": spike,
    "A step up to 30 samples before": step,
    "A ragged dropout about the onset": dropout,
    "Wild readings on both sides, shortly before": wild,
    "A tenth of the samples missing": gaps,
}


def score(interval, fault):
    """Waves that lost a good sample, their mean delay, those missed, and false alerts from the fault alone."""
    lost = false = 0
    delays = []
    for seed in range(CASES):
        rng = np.random.default_rng(seed)
        time, calm = sea(6, interval, tide=spread(rng, 0.2, 3), noise=spread(rng, 0.002, 0.012), seed=seed)
        height, period = rng.choice([-1, 1]) * spread(rng, 0.15, 6), spread(rng, 5, 40) * MINUTE
        waves = calm + wave(time, EVENT + rng.uniform(0, interval), height, period)
        quiet, level = (fault(time, base, np.random.default_rng([seed, 1])).round(3) for base in (calm, waves))
        false += cleaned(time, quiet, run=run_compiled).alert.max() > 2
        result = cleaned(time, level, run=run_compiled)
        lost += (result.flag[(time > EVENT) & (np.abs(level - waves) < 0.001)] == 4).any()
        if (minutes := delay(result, EVENT)) >= 0:
            delays.append(min(minutes, 60))
    return lost, f"{np.mean(delays):.1f}", delays.count(60), false


if __name__ == "__main__":
    print("| Beside the wave | Samples | Lost a good sample | Delay, min | Missed | False alerts |")
    print("|---|---|---|---|---|---|")
    for name, fault in FAULTS.items():
        for interval in (5, 60):
            print("|", " | ".join(map(str, [name, f"{interval} s", *score(interval, fault)])), "|", flush=True)
