"""The alert on made-up seas: abrupt waves beside each kind of fault, and the same faults with no wave.

python benchmarks/alert_scenes.py [--full]     --full draws 200 seas for each row, and not 40
"""

import sys

import numpy as np

# isort: split
import timing  # noqa: F401 (it puts the tests' made-up seas on the path)

# isort: split
from cleaner_support import HOUR, MINUTE, between, cleaned, delay, ragged, sea, wave
from marigraph_core.quality import Flag

ARRIVAL = 3 * HOUR


def no_fault(time, level, rng):
    return level


def spike(time, level, rng):
    interval = time[1]
    return level + rng.uniform(0.2, 2) * between(
        time, ARRIVAL + rng.integers(-2, 3) * interval, rng.integers(1, 4) * interval
    )


def step(time, level, rng):
    return level + rng.choice([-1, 1]) * rng.uniform(0.2, 2) * (time > ARRIVAL - rng.integers(1, 30) * time[1])


def dropout(time, level, rng):
    return ragged(time, level, ARRIVAL - 8 * time[1], 15 * time[1], rng)[0]


def wild_readings(time, level, rng):
    return level + rng.uniform(-1, 1, len(time)) * between(time, ARRIVAL - 30 * time[1], 20 * time[1])


def missing_samples(time, level, rng):
    return np.where(rng.random(len(time)) < 0.1, np.nan, level)


def row(fault, interval, draws):
    delays = []
    lost = 0
    false_alerts = 0
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        time, level = sea(4, interval, seed=seed)
        height = rng.choice([-1, 1]) * np.exp(rng.uniform(np.log(0.15), np.log(6)))
        water = level + wave(time, ARRIVAL + rng.uniform(0, interval), height, rng.uniform(6, 40) * MINUTE)
        measured = fault(time, water, np.random.default_rng([seed, 1]))
        result = cleaned(time, measured)
        delays.append(np.clip(delay(result, ARRIVAL), 0, 60))
        lost += ((result.flag == Flag.REJECTED) & (np.abs(measured - water) < 0.001)).any()
        false_alerts += cleaned(time, fault(time, level, np.random.default_rng([seed, 1]))).alert.any()
    name = fault.__name__.replace("_", " ").capitalize()
    missed = np.count_nonzero(np.array(delays) == 60)
    print(f"| {name} | {interval} s | {np.mean(delays):.1f} | {missed} | {lost} | {false_alerts} |", flush=True)


if __name__ == "__main__":
    print("| Beside the wave | Samples | Mean delay, min | No alert in 1 h | Lost a good sample | False alerts |")
    print("|---|---|---|---|---|---|")
    for each_fault in (no_fault, spike, step, dropout, wild_readings, missing_samples):
        for each_interval in (5, 60):
            row(each_fault, each_interval, 200 if "--full" in sys.argv else 40)
