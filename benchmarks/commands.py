"""Every command that ends by itself, start-up included, beside a script that does its job with the fastest peer.

The host and the gauge themselves are timed by host_live.py and gauge_footprint.py. The other commands that are left
out wait for a gauge, a broker or a person.
"""

import logging
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import made_up_files
from landsat import make_scenes
from made_up_files import LATITUDE, sea
from marigraph import write
from timing import Survey, row, time_command
from web_support import WebHost

READ = """
import pandas as pd
table = pd.read_csv("in.csv", engine="pyarrow", index_col="time")
level = table["level"].tz_localize(None)
"""
STORE = "import sqlite3; db = sqlite3.connect('store/store.sqlite')\n"
QUERY = f"{STORE}import pandas as pd; table = pd.read_sql('SELECT time, level, pressure FROM levels', db)\n"
SOLVE = f"import utide; tide = utide.solve(level.index, level.to_numpy(), lat={LATITUDE}, conf_int='none')\n"
SPIKES = "from ioos_qc.qartod import spike_test; table['flag'] = spike_test(level, 0.1, 0.3); table.to_csv('peer.csv')"
MINISEED = "import obspy; obspy.Trace((1000 * table['level']).to_numpy('int32')).write('peer.mseed', 'MSEED')"
MODES = "import pysdkit; pysdkit.VMD(2000, 5, 0, store_history=False)(level.to_numpy())"
ARIMA = """
from statsmodels.tsa.arima.model import ARIMA
ARIMA(level.resample("MS").mean(), order=(1, 0, 1), trend="ct").fit()
"""
AT = f"--latitude {LATITUDE}"


class Job(NamedTuple):
    command: str  # `{days}` is the length of an input of hourly years
    peer_name: str | None = None
    peer_script: str | None = None


class Group(NamedTuple):
    """Jobs that run in turn in one folder, so that each finds what the earlier ones wrote."""

    unit: str
    sizes: tuple
    make: Callable  # writes the input of a size in the working folder
    jobs: dict[str, Job]
    peers_at: int = -1  # the place among the sizes at which the peers are timed


def make_minutes(rows):
    write(sea(rows, "min"), "in.csv")
    Path("host.toml").write_text('data_dir = "store"\n[stations.quay]\nlongitude = 28.67')


def make_years(years):
    write(sea(int(8766 * years), "h"), "in.csv")
    write(sea(int(8766 * years), "h", late_h=3), "neighbour.csv")


def make_alarms(stations):
    with WebHost(Path.cwd()) as site:
        for number in range(stations):
            site.status(station=f"g{number}", latitude=number / 100, longitude=0)
            site.alert(f"g{number}")
        site.settle()


ON_MINUTES = {
    "convert": Job("convert in.csv -o out.csv", "pandas", READ + "table.to_csv('peer.csv')"),
    "convert to NetCDF": Job("convert in.csv -o out.nc", "xarray", READ + "level.to_xarray().to_netcdf('peer.nc')"),
    "clean": Job("clean in.csv -o out.csv", "ioos_qc, spikes only", READ + SPIKES),
    "clean with a plot": Job("clean in.csv -o out.csv --plot out.png"),
    "import": Job(
        f"import quay in.csv {AT} -c host.toml",
        "pandas, no means",
        READ + "import sqlite3; table.to_sql('levels', sqlite3.connect('peer.sqlite'))",
    ),
    "export": Job("export quay -c host.toml -o out.csv", "pandas", QUERY + "table.to_csv('peer.csv')"),
    "export to NetCDF": Job(
        "export quay -c host.toml -o out.nc", "xarray", QUERY + "table.to_xarray().to_netcdf('peer.nc')"
    ),
    "export to miniSEED": Job("export quay -c host.toml -o out.mseed", "ObsPy", QUERY + MINISEED),
    "export to BUFR": Job("export quay -c host.toml -o out.bufr"),
    "export to StationXML": Job("export quay -c host.toml -o out.xml"),
    "monthly": Job("monthly -c host.toml --month 2025-12 -o month"),
    "correct": Job("correct quay -c host.toml --shift 0.1 --datum chart"),
    "backup": Job("backup -c host.toml -o copy.sqlite", "sqlite3", STORE + "db.backup(sqlite3.connect('peer.copy'))"),
    "import --remove": Job("import quay --remove -c host.toml"),
}
ON_YEARS = {
    "tides": Job(f"tides in.csv {AT} -o tide.json", "UTide", READ + SOLVE),
    "predict": Job("predict tide.json --start 2005-01-01 --days {days} --every 1h -o out.csv"),
    "predict, a tide table": Job("predict tide.json --start 2005-01-01 --days {days}"),
    "review": Job(f"review in.csv {AT}"),
    "review with a neighbour and a report": Job(f"review in.csv {AT} --neighbour neighbour.csv --report out.html"),
    "forecast": Job(f"forecast in.csv {AT}"),
    "forecast with a neighbour": Job(f"forecast in.csv {AT} --neighbour neighbour.csv"),
    "backtest": Job(f"backtest in.csv {AT}"),
    "decompose": Job("decompose in.csv -o out.csv", "PySDKit", READ + MODES),
    "series adf": Job(
        "series adf in.csv", "statsmodels", READ + "from statsmodels.tsa.stattools import adfuller; adfuller(level)"
    ),
    "series lags": Job(
        "series lags in.csv", "statsmodels", READ + "from statsmodels.tsa.stattools import pacf; pacf(level, 24)"
    ),
    "series correlate": Job("series correlate in.csv"),
    "series boruta": Job("series boruta in.csv"),
    "series fill": Job("series fill in.csv -o out.csv", "pandas", READ + "table.interpolate().to_csv('peer.csv')"),
    "series score": Job("series score in.csv neighbour.csv"),
    "series fit": Job("series fit cnn-bilstm in.csv --set network.epochs=1 --save network.npz"),
    "series predict": Job("series predict network.npz in.csv -o out.csv"),
}
ON_DECADES = {
    "trend": Job("trend in.csv", "statsmodels", READ + ARIMA),
    "study --quick": Job(f"study svmd-cnn-bilstm in.csv {AT} --quick --jobs 1 -o study.html"),
}
GROUPS = [
    Group("minutes", (1440, 100_000, 1_000_000), make_minutes, ON_MINUTES),
    Group("hourly years", (0.25, 2, 20), make_years, ON_YEARS, peers_at=1),  # Some peers need gigabytes for twenty.
    Group("hourly years", (6, 10, 100), make_years, ON_DECADES),
    Group(
        "days",
        (2000, 3650, 36_500),
        lambda days: made_up_files.write_gnss(Path("in.tenv"), days),
        {"land-motion": Job("land-motion in.tenv")},
    ),
    Group(
        "pixels a side",
        (256, 780, 2467),
        lambda side: make_scenes(Path.cwd(), side),
        {"wetlands": Job("wetlands scenes -t plots.geojson -o maps")},
    ),
    Group(
        "alarms",
        (2, 50, 500),
        make_alarms,
        {
            "alarms": Job("alarms -c host.toml"),
            "acknowledge": Job("acknowledge --event 1 --by Ana -c host.toml"),
            "dismiss": Job("dismiss 1 --reason boat --by Ana -c host.toml"),
        },
    ),
    Group(
        "readings",
        (3600, 51_840, 518_400),
        lambda count: made_up_files.write_readings("in.csv", count),
        {"marigraph-gauge replay": Job("replay --sensor-height 5 in.csv -o out.csv")},
    ),
]


def time_group(survey, group):
    names = survey.chosen(group.jobs)
    if not names:
        return
    costs = {name: [] for name in names}
    peers = {}
    sizes = group.sizes[: survey.size_count]
    # The first turn is not counted, because some commands compile their loops once for each installation.
    for size in (sizes[0], *sizes):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            group.make(size)
            for name in names:
                job = group.jobs[name]
                program = "marigraph-gauge" if name.startswith("marigraph-gauge") else "marigraph"
                costs[name].append(time_command(program, *job.command.format(days=int(365 * size)).split()))
                if job.peer_name and size == sizes[group.peers_at]:
                    peers[name] = time_command("python", "-c", job.peer_script)
    survey.heading(sizes, group.unit, group.peers_at)
    for name in names:
        survey.row(name, costs[name][1:], group.jobs[name].peer_name, peers.get(name))


if __name__ == "__main__":
    survey = Survey(__doc__)
    logging.disable(logging.ERROR)  # of the made-up alerts
    if not survey.words:
        row("--help", time_command("marigraph", "--help"), "bare Python", time_command("python", "-c", ""))
        with tempfile.TemporaryDirectory() as scratch:
            row("samples", time_command("marigraph", "samples", scratch))
    for group in GROUPS:
        time_group(survey, group)
    survey.finish()
