"""Fitting and predicting tides beside UTide, hatyan and pyTMD.

Each job runs in a fresh process, whose peak memory includes its imports; times are of the call alone.
UTide chooses its own constituents and gives intervals, and so do we beside it. Beside hatyan and pyTMD, and for
predictions, all use the same 33. By default the record is two hourly years. `--full` takes 19 hourly years and a year
at one minute, whole and with 5% missing: about three minutes and 5 GB.
"""

import json
import logging
import resource
import subprocess
import sys

import numpy as np
import pandas as pd

from timing import Cost, row, time_call, time_command

LATITUDE = 44.0
NAMES = [
    "M2", "S2", "N2", "K2", "K1", "O1", "P1", "Q1", "M4", "M6", "M8", "MS4", "MN4", "S4", "MK3", "M3", "2N2",
    "MU2", "NU2", "L2", "T2", "R2", "J1", "OO1", "2Q1", "S1", "MM", "MF", "MSF", "SA", "SSA", "MKS2", "EPS2",
]  # fmt: skip
RECORDS = {
    "2 hourly years": (2, "1h", 0),
    "19 hourly years": (19, "1h", 0),
    "19 hourly years, 5% missing": (19, "1h", 0.05),
    "a year at 1 min": (1.003, "1min", 0),
    "a year at 1 min, 5% missing": (1.003, "1min", 0.05),
    "190 hourly years": (190, "1h", 0),
}


def record(years, step, missing):
    """Six waves, 8 cm of red noise and 2 cm of white."""
    random = np.random.default_rng(0)
    times = pd.date_range("2003-01-01", periods=int(years * pd.Timedelta(hours=8766) / pd.Timedelta(step)), freq=step)
    hours = ((times - times[0]) / pd.Timedelta("1h")).to_numpy()
    waves = {12.4206012: 1.0, 12.0: 0.3, 12.6583475: 0.2, 23.9344721: 0.15, 25.8193387: 0.1, 6.2103006: 0.05}
    levels = sum(size * np.cos(2 * np.pi * hours / period + period) for period, size in waves.items())
    red = pd.Series(random.normal(size=len(times))).ewm(halflife=24 / hours[1], adjust=True).mean().to_numpy()
    levels += 0.08 * red / red.std() + random.normal(0, 0.02, len(times))
    return pd.Series(levels, times).where(random.random(len(times)) >= missing)


def marigraph(levels, names):
    from marigraph.tides import fit_tide

    return lambda: fit_tide(levels, LATITUDE, constituents=names), lambda tide: tide.predict(levels.index)


def utide(levels, names):
    import utide

    # Gaps go in as NaN: with the rows removed, UTide's intervals take many times the time and memory.
    options = {"lat": LATITUDE, "verbose": False}
    return (
        lambda: utide.solve(levels.index, levels.to_numpy(), **options),
        lambda fit: utide.reconstruct(levels.index, fit, constit=NAMES, verbose=False),
    )


def hatyan(levels, names):
    import hatyan

    logging.disable()
    table = levels.dropna().to_frame("values")
    return lambda: hatyan.analysis(table, ["A0", *names]), lambda fit: hatyan.prediction(fit, times=levels.index)


def pytmd(levels, names):
    import pyTMD.predict
    import pyTMD.solve

    days = ((levels.index - pd.Timestamp("1992-01-01")) / pd.Timedelta("1D")).to_numpy()
    known, names = levels.notna().to_numpy(), [name.lower() for name in names]
    return (
        lambda: pyTMD.solve.constants(days[known], levels.to_numpy()[known], names, corrections="FES"),
        lambda fit: pyTMD.predict.time_series(days, fit, corrections="FES"),
    )


def work(library, title, named):
    """In the child process: print the costs of fitting and of predicting."""
    fit, predict = globals()[library](record(*RECORDS[title]), NAMES if named == "True" else None)
    results = []
    fitting = time_call(lambda: results.append(fit()))
    fitting = fitting._replace(megabytes=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    print(json.dumps([fitting, time_call(lambda: predict(results[0]))]))


def costs(library, title, named):
    command = [sys.executable, __file__, "--work", library, title, str(named)]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    return [Cost(*cost) for cost in json.loads(done.stdout.splitlines()[-1])]


def compare(title):
    peers = {"UTide": costs("utide", title, False)}
    row(f"Fit, {title}", costs("marigraph", title, False)[0], "UTide", peers["UTide"][0])
    fit, predict = costs("marigraph", title, True)
    for name in ("hatyan", "pyTMD"):
        peers[name] = costs(name.lower(), title, True)
        row(f"Fit {len(NAMES)} constituents, {title}", fit, name, peers[name][0])
    fastest = min(peers, key=lambda name: peers[name][1].cpu)
    row(f"Predict, {title}", predict, fastest, peers[fastest][1])


def commands():
    import tempfile

    from marigraph.formats import write

    with tempfile.TemporaryDirectory() as folder:
        levels, tide = f"{folder}/levels.csv", f"{folder}/tide.json"
        write(record(*RECORDS["19 hourly years"]).round(3).to_frame("level"), levels)
        row(
            "marigraph tides, 19 hourly years", time_command("marigraph", "tides", levels, "--latitude", 44, "-o", tide)
        )
        row("marigraph predict, a year's table", time_command("marigraph", "predict", tide, "--days", 365))
        minutes = "--days", 365, "--every", "1min", "-o", levels
        row("marigraph predict, a year at 1 min", time_command("marigraph", "predict", tide, *minutes))
        if "--full" in sys.argv:
            write(record(10, "1min", 0).round(3).to_frame("level"), levels)
            row("marigraph tides, ten years at 1 min", time_command("marigraph", "tides", levels, "--latitude", 44))
            outputs = (
                "--surge",
                f"{folder}/surge.csv",
                "--skew-surge",
                f"{folder}/s.csv",
                "--plot",
                f"{folder}/a.png",
            )
            row("The same, with every output", time_command("marigraph", "tides", levels, "--latitude", 44, *outputs))


if __name__ == "__main__":
    if "--work" in sys.argv:
        work(*sys.argv[2:])
    else:
        for title in list(RECORDS)[1:5] if "--full" in sys.argv else ["2 hourly years"]:
            compare(title)
        for title in ("19 hourly years", "190 hourly years"):
            row(f"Fit, {title}", costs("marigraph", title, False)[0])
        commands()
