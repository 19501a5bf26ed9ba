"""Reading and writing level files, beside pandas given the date format. `--full` adds ten million rows."""

import multiprocessing
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from marigraph.formats import read, write
from marigraph.means import hourly_means
from timing import row, time_call, time_command

ISO = "%Y-%m-%dT%H:%M:%SZ"
DAY_FIRST = "%d/%m/%Y %H:%M"


def record(rows, weather=False):
    """A tide at one minute, with noise."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(index=pd.date_range("2005-01-01", periods=rows, freq="min", tz="UTC", name="time"))
    table["level"] = (2 + np.sin(np.arange(rows) * 2 * np.pi / 745) + random.normal(0, 0.02, rows)).round(3)
    if weather:
        for name, mean in {"pressure": 1013, "air_temperature": 15, "humidity": 70, "wind_speed": 20}.items():
            table[name] = random.normal(mean, 3, rows).round(1)
    return table


def make(rows, path):
    write(record(rows), path)


def by_pandas(path, date_format, **options):
    table = pd.read_csv(path, **options)
    return table.set_index(pd.to_datetime(table.pop("time"), format=date_format, utc=True))


def reading(job, path, date_format):
    ours = time_call(lambda: read(path))
    row(job, ours, "pandas", time_call(lambda: by_pandas(path, date_format)))
    row(job, ours, "pandas with its pyarrow engine", time_call(lambda: by_pandas(path, date_format, engine="pyarrow")))


def main(folder):
    path, out = folder / "levels.csv", folder / "out.csv"
    print("| Job | Marigraph | Peer | Times faster |\n|---|---|---|---|")
    # Commands come first, and their files from another process: a child inherits its parent's peak memory.
    for rows in (1000, 10**6, 10**7)[: 3 if "--full" in sys.argv else 2]:
        maker = multiprocessing.Process(target=make, args=(rows, path))
        maker.start()
        maker.join()
        script = f"import pandas as p; t = p.read_csv('{path}'); t.time = p.to_datetime(t.time, format='{ISO}')"
        peer = time_command("python", "-c", f"{script}; t.to_csv('{out}', index=False, date_format='{ISO}')")
        row(
            f"`marigraph convert`, {rows:,} rows", time_command("marigraph", "convert", path, "-o", out), "pandas", peer
        )

    for name, table in {"levels": record(10**6), "levels and weather": record(10**6, weather=True)}.items():
        write(table, path)
        reading(f"Read a million rows of {name}", path, ISO)
    table = record(10**6)
    peer = time_call(lambda: table.to_csv(out, date_format=ISO))
    row("Write a million rows as CSV", time_call(lambda: write(table, path)), "pandas", peer)
    row("Write a million rows as NetCDF", time_call(lambda: write(table, folder / "out.nc")))
    row("Read them from NetCDF", time_call(lambda: read(folder / "out.nc")))
    peer = time_call(lambda: table.resample("h", offset="30min").mean())
    row("Their hourly means", time_call(lambda: hourly_means(table)), "pandas' resample, with no gap rule", peer)
    table.to_csv(out, date_format=DAY_FIRST)
    reading("Read a million rows dated 31/12/2005 23:59", out, DAY_FIRST)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
