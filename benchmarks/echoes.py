"""The echo stage on made-up readings: its accuracy, what each part contributes, and the speed of `replay`.

`--full` adds ten times the size.
"""

import warnings
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pandas as pd

from timing import row, run, time_command

# isort: split
from echo_support import NO_ECHO, Scene
from marigraph_gauge.echoes import intervals
from marigraph_gauge.echoes.track import Track

HOUR_S = 3600


def harbour(seed):
    """Six hours with 5 cm waves, 20 birds, two spells of a ladder, and outages."""
    scene = Scene(6 * HOUR_S, waves=50, seed=seed).read()
    draw = scene.rng.uniform
    for start in draw(600, 21_000, 20):
        scene.block(start, start + draw(2, 120), draw(3000, 4600), scatter=15)
    for start in draw(600, 21_000, 2):
        scene.block(start, start + 600, draw(800, 2000), share=draw(0.3, 0.7))
    for start in draw(0, 21_000, 10):
        scene.lose(start, start + draw(1, 60))
    return scene


def storm(seed):
    """Two hours of 1.5 m waves, with spray over the crests and half of the troughs' echoes lost."""
    return Scene(2 * HOUR_S, waves=375, period=7, seed=seed).read().storm()


def bore(seed):
    scene = Scene(600, waves=20, seed=seed)
    scene.water -= scene.rng.uniform(1000, 3000) * scene.ramp(201, scene.rng.uniform(1, 5))
    return scene.read()


def by_statistic(statistic):
    def errors(scene):
        mm = np.array(scene.readings())[:, 1].reshape(-1, 30)
        return statistic(np.where(mm < NO_ECHO, mm, np.nan), axis=1) - scene.water.reshape(-1, 30).mean(axis=1)

    return errors


def by_tracks(*patches):
    def errors(scene):
        with ExitStack() as stack:
            for each in patches:
                stack.enter_context(each)
            scene.run()
        return np.where(scene.is_water, scene.error, np.nan)

    return errors


def rms(values):
    return float(np.sqrt(np.nanmean(np.square(values))))


def minute_means(errors):
    return np.nanmean(errors.reshape(-1, 12), axis=1)


def parts():
    print("| Method | Harbour: rms, capped at 10 cm (mm) | over 10 cm wrong (%) | Storm (mm) | Bore: lost (s) |")
    no_lines = patch.object(Track, "time_mean", lambda track, *_: track.moments()[0])
    no_spray = patch.object(Track, "drop_spray", lambda *_: None)
    no_front = patch.object(intervals, "end_of_front", lambda start_mm, _: start_mm)
    methods = {
        "Mean, as the IDSL": by_statistic(np.nanmean),
        "Median": by_statistic(np.nanmedian),
        "Tracks": by_tracks(no_lines, no_spray, no_front),
        "+ lines across lost echoes": by_tracks(no_spray, no_front),
        "+ spray dropped": by_tracks(no_front),
        "+ fronts": by_tracks(),
    }
    for name, errors in methods.items():
        calm = np.concatenate([errors(harbour(seed)) for seed in range(3)])
        lost_s = np.mean([5 * np.isnan(errors(bore(seed))).sum() for seed in range(20)])
        print(
            f"| {name} | {rms(calm.clip(-100, 100)):.1f} | {100 * np.mean(np.abs(calm) > 100):.2f}"
            f" | {rms(minute_means(errors(storm(0)))):.1f} | {lost_s:.1f} |",
            flush=True,
        )


def hidden_water(kind, seed):
    """An hour on a tide of up to 1.4 m an hour, in which something else answers from the 5th minute to the 50th."""
    rng = np.random.default_rng([seed, 1])
    waves = 4 if kind == "Second bounce" else rng.choice([4, 20, 70])
    scene = Scene(HOUR_S, waves=0, seed=seed, mean=3400).add_tide(rng.uniform(-1400, 1400))
    surface = {
        "Moored boat": scene.water - rng.uniform(500, 1200) + scene.waves(waves / 2, 4),
        "Swaying web": rng.uniform(600, 1000) + scene.waves(20, 1.5),
    }.get(kind)
    scene.water += scene.waves(waves, 3)
    return scene.read().block(302, 3000, 2 * scene.water if surface is None else surface, rng.choice([0.9, 1])).run()


def other_surfaces():
    print("| 20 scenes each | Records over 20 cm wrong and called water | Water followed from 15 s after (%) |")
    for kind in ("Moored boat", "Swaying web", "Second bounce"):
        scenes = [hidden_water(kind, seed) for seed in range(20)]
        followed = 100 * np.mean([scene.followed(3015) for scene in scenes])
        print(f"| {kind} | {sum(scene.wrong() for scene in scenes)} | {followed:.1f} |", flush=True)


def rain():
    shares = (0.3, 0.5, 0.7)
    print("| Worst minute mean (mm), and records kept | " + " | ".join(f"{share:.0%} early" for share in shares) + " |")
    for height_mm in (160, 400, 1000):
        cells = []
        for share in shares:
            scene = Scene(HOUR_S, height_mm / 4, period=4).read().rain(120, HOUR_S, share).run()
            cells.append(f"{np.nanmax(np.abs(minute_means(scene.error))):.0f}, {scene.is_water.mean():.0%}")
        print(f"| Waves of {height_mm / 1000} m | {' | '.join(cells)} |", flush=True)


def speed(folder, full):
    one_day = np.concatenate([np.array(harbour(seed).readings())[:, 1] for seed in range(4)]).astype(int)
    for days in (1, 10) if full else (1,):
        stamps = np.datetime64("2026-01-01") + (np.arange(days * len(one_day)) * 1000 // 6).astype("m8[ms]")
        times = np.datetime_as_string(stamps, timezone="UTC")
        pd.DataFrame({"time": times, "range_mm": np.tile(one_day, days)}).to_csv(folder / "in.csv", index=False)
        command = ["replay", "--sensor-height", 5, folder / "in.csv", "-o", folder / "out.csv"]
        row(f"replay, {days} × a day at 6 Hz", time_command("marigraph-gauge", *command), "goal: 3 s a day")


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)  # for the mean of an interval with no echo
    run(speed)
    for table in (parts, other_surfaces, rain):
        print()
        table()
