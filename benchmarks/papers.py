"""The papers' methods: their speed beside the peers, or their errors on the papers' own stations.

python benchmarks/papers.py           the parts, at sizes that the peers survive
python benchmarks/papers.py --full    also at ten times the size, and whole recipes on 20 made-up hourly years
python benchmarks/papers.py --table   the papers' stations, from $MARIGRAPH_DATA
python benchmarks/papers.py --hybrids the hybrids as 72-hour forecasters at Port Kembla, from $MARIGRAPH_DATA
"""

import argparse
import os
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from marigraph import forecast, formats
from marigraph.study import Split, Station, adf, boruta, load_recipe, mvmd, run_study, svmd, vmd
from timing import row, time_call, time_command

# isort: split
from study_support import hourly_station, sea  # timing puts the tests' folder on the path

AUSTRALIA = {"start": "1995-01-01", "train_end": "2010-12-31", "validation_end": "2011-12-31", "test_end": "2021-08-31"}
TUVALU = {"start": "2000-01-01", "train_end": "2012-12-31", "validation_end": "2017-06-30", "test_end": "2021-12-31"}
SOLOMON = {
    "start": "1994-09-01",
    "train_end": "2011-12-31",
    "validation_start": "2014-12-01",
    "validation_end": "2017-05-31",
    "test_end": "2023-02-28",
}
# Recipe, files, latitude, land motion, split, and the printed RMSE in mm.
STATIONS = {
    "Port Kembla": ("svmd-cnn-bilstm", "hourly/port_kembla/*.csv", -34.47, -1.220, AUSTRALIA, 20.0),
    "Milner Bay": ("svmd-cnn-bilstm", "monthly/1160.rlrdata", -13.86, 0.195, AUSTRALIA, 50.8),
    "Funafuti": ("svmd-boruta-bilstm", "hourly/funafuti/*.csv", -8.5, -1.5, TUVALU, 41.1),
    "Honiara": ("mvmd-cnn-bilstm", "hourly/honiara/*.csv", -9.43, 0, SOLOMON, 11.3),
}
MVMD_ALONE = "import numpy; from marigraph.study import mvmd; mvmd(numpy.load({!r}))"


def centred(size, seed=3):
    levels = sea(size, seed)
    return levels - levels.mean()


def decompositions(size):
    import pysdkit
    import vmdpy

    series = centred(size)
    # Stopping rules differ, so all make the same number of sweeps, or of modes.
    sweeps = 500 if size <= 10_000 else 100
    ours = time_call(lambda: vmd(series, tol=0, sweeps=sweeps - 1))
    peer = pysdkit.VMD(2000, 5, 0, max_iter=sweeps, tol=0, store_history=False)
    row(f"VMD, {size:,} samples, {sweeps} sweeps", ours, "PySDKit", time_call(lambda: peer(series), 1))
    if size <= 10_000:  # vmdpy keeps every sweep: 10 GB at ten times this
        row("The same", ours, "vmdpy", time_call(lambda: vmdpy.VMD(series, 2000, 0, 5, False, 1, 0), 1))
    modes = len(pysdkit.SVMD()(series))
    ours = time_call(lambda: svmd(series, modes, stop="bic"))
    assert len(svmd(series, modes, stop="bic").modes) == modes
    row(f"SVMD, {size:,} samples, {modes} modes", ours, "PySDKit", time_call(lambda: pysdkit.SVMD()(series)))


def multivariate(size, folder):
    table = np.column_stack([centred(size, seed) for seed in range(3)])
    np.save(folder / "table.npy", table)
    row(f"MVMD, {size:,} × 3", time_call(lambda: mvmd(table)))
    row("The same, in a fresh process", time_command("python", "-c", MVMD_ALONE.format(str(folder / "table.npy"))))


def small_mvmd():
    import pysdkit

    table = np.column_stack([centred(500, seed) for seed in range(3)])
    peer = time_call(lambda: pysdkit.MVMD(2000, 5, 0, "uniform", tol=0)(table.T), 1)
    row("MVMD, 500 × 3, 100 sweeps", time_call(lambda: mvmd(table, tol=0, sweeps=100)), "PySDKit", peer)


def dickey_fuller(size):
    from statsmodels.tsa.stattools import adfuller

    series = sea(size)
    peer = time_call(lambda: adfuller(series))
    row(f"ADF, automatic lags, {size:,} samples", time_call(lambda: adf(series)), "statsmodels", peer)


def selection(size, with_peer):
    windows = sliding_window_view(sea(size + 10), 11)
    features = np.hstack([windows[:, :10], np.random.default_rng(0).normal(size=(size, 30))])
    job = f"Boruta, {size:,} × 40"
    ours = partial(boruta, features, windows[:, 10])
    if not with_peer:
        row(job, time_call(ours))
        return
    from boruta import BorutaPy
    from sklearn.ensemble import RandomForestRegressor

    peer = BorutaPy(RandomForestRegressor(max_depth=5, max_features="sqrt"), "auto", random_state=0)
    cost = time_call(lambda: peer.fit(features, windows[:, 10]))
    same = ((ours().verdict == "confirmed") == peer.support_).sum()
    row(f"{job} ({same} choices the same)", time_call(ours), "BorutaPy", cost)


def commands(years, folder, studies=()):
    path = folder / "station.csv"
    table = hourly_station(years * 8766)
    extra = hourly_station(len(table), seed=7)
    weather = {
        "air_temperature": extra.level * 5,
        "water_temperature": extra.pressure / 50,
        "wind_speed": extra.wind_gust,
    }
    formats.write(table.assign(**weather).round(3), path)
    for words in ("decompose", "decompose --method svmd", "decompose --method mvmd", "series adf", "series boruta"):
        row(f"`marigraph {words}`, {years} hourly years", time_command("marigraph", *words.split(), path))
    for words in studies:
        options = [path, "--latitude", 45, "-j", 1, "-o", folder / "report.html"]
        row(f"`marigraph study {words}`, one process", time_command("marigraph", "study", *words.split(), *options))


def speed(full):
    print("| Job | Marigraph | Peer | Faster |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        folder = Path(name)
        # Compiling happens once for each installation, so it is not timed.
        vmd(sea(20))
        svmd(sea(20))
        boruta(np.eye(10), sea(10), rounds=1)
        decompositions(10_000)
        small_mvmd()
        multivariate(100_000, folder)
        dickey_fuller(8766)
        selection(5000, with_peer=True)
        commands(2, folder)
        if full:
            decompositions(100_000)
            multivariate(1_000_000, folder)
            dickey_fuller(87_660)
            selection(50_000, with_peer=False)
            hourly = ("svmd-boruta-bilstm", "mvmd-cnn-bilstm")
            commands(20, folder, ["svmd-cnn-bilstm", *(f"{name} --quick" for name in hourly), *hourly])


def real(pattern):
    data = Path(os.environ.get("MARIGRAPH_DATA") or sys.exit("Set MARIGRAPH_DATA to the folder of real records."))
    return formats.read(sorted(data.glob(pattern)))


def hybrids():
    history = real("hourly/port_kembla/*.csv").loc[:"2013"]
    print("| Model | RMSE at 1, 6, 24 and 72 h (mm) | 90% bands hold | CPU (s) |\n|---|---|---|---|")
    for name in forecast.MODELS:
        start = time.process_time()
        issued = forecast.backtest(forecast.forecaster(name, -34.47), history, "2011-12-31").dropna()
        rmse = 1000 * ((issued.level - issued.observed) ** 2).groupby(issued.lead_h).mean() ** 0.5
        held = issued.observed.between(issued.lower, issued.upper).groupby(issued.lead_h).mean()
        errors = " / ".join(f"{error:.1f}" for error in rmse)
        cost = time.process_time() - start
        print(f"| `{name}` | {errors} | {held.min():.0%} to {held.max():.0%} | {cost:.0f} |", flush=True)


def table(folder):
    """`folder` gets the reports, and keeps the finished pieces."""
    print("| Station | Printed | As published | Causal | Causal, tide removed | Default forecaster |")
    print("|---|---|---|---|---|---|")
    for name, (recipe_name, files, latitude, land_motion, split, printed) in STATIONS.items():
        station = Station(name, real(files), latitude, land_motion, Split(**split))
        recipe = load_recipe(recipe_name)
        errors = []
        runs = {"as-published": recipe, "causal": recipe}
        runs["tide-removed"] = recipe.changed({"remove_tide": True, "models": recipe.models[:1]})
        for label, each in runs.items():
            study = run_study(each, station, as_published=label == "as-published", work=folder / "work", jobs=1)
            study.write_report(folder / f"{name.lower().replace(' ', '-')}-{label}.html")
            rmse = 1000 * study.stations[0].scores().rmse
            print(name, label, rmse.round(1).to_dict(), file=sys.stderr)
            errors.append(rmse.iloc[0])
        cells = (f"{error:.1f}" for error in (printed, *errors, rmse[study.stations[0].default]))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--table", action="store_true")
    parser.add_argument("--hybrids", action="store_true")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the table's reports and pieces here")
    arguments = parser.parse_args()
    if arguments.table:
        with tempfile.TemporaryDirectory() as scratch:
            table(arguments.keep or Path(scratch))
    elif arguments.hybrids:
        hybrids()
    else:
        speed(arguments.full)
