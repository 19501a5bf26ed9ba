"""The store's size and its commands, on a gauge's records with every field. --full takes a year of them."""

import time
from collections import Counter

import numpy as np
import pandas as pd

from timing import row, run, tell, time_call, time_command

# isort: split
from made_up_gauges import DAY, RUN, full_record, hourly_history
from marigraph.store import history, means
from marigraph.store.columns import RECORDS
from marigraph.store.database import opened, transaction
from marigraph.store.replica import Replica
from marigraph.store.stations import add_station, set_position
from marigraph_core.protocol.entries import Span
from service_support import at, write_config


def fill_store(folder, start, count):
    """Store a gauge's records, after nine years of hourly history."""
    with opened(folder / "store", "rwc") as db:
        replica = Replica(db, Counter())
        station = add_station(db, "quay")
        set_position(db, station, 44.15, 28.67)
        for first in range(0, count, 2000):
            entries = [full_record(seq, start) for seq in range(first, min(first + 2000, count))]
            with transaction(db):
                replica.add(station, Span(run=RUN, first=first, last=entries[-1].seq), entries)
                means.refresh(db, station)
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        size = (folder / "store" / "store.sqlite").stat().st_size
        tell(f"{count:,} records with every field", f"{size / count:.1f} bytes each, with means and indexes")
        history.load(db, "quay", hourly_history(9 * 365, start))


def records_as_arrays(folder, start):
    with opened(folder / "store") as db:
        source = "FROM records WHERE station = 1 AND time >= ? AND time < ?"
        period = (start, start + 2 * DAY)
        as_rows = f"SELECT time, {', '.join(RECORDS.scales)} {source}"
        peer = time_call(lambda: np.array(db.execute(as_rows, period).fetchall(), float))
        row("Two days of records as arrays", time_call(lambda: RECORDS.read(db, source, period)), "Plain rows", peer)


def commands_on_records(folder, config, end, days):
    since = end - days * DAY
    script = f"""
import pandas, sqlite3
db = sqlite3.connect("{folder}/store/store.sqlite")
pandas.read_sql("SELECT * FROM levels WHERE time >= {since}", db, parse_dates=["time"]).to_csv("{folder}/peer.csv")
"""
    export = ("marigraph", "export", "quay", "-c", config, "--since", at(since).isoformat(), "-o")
    peer = time_command("python", "-c", script)
    row(f"export, {days} days to CSV", time_command(*export, folder / "out.csv"), "pandas", peer)
    for suffix in ("nc", "mseed", "bufr"):
        row(f"export, {days} days to .{suffix}", time_command(*export, folder / f"out.{suffix}"))
    month = (pd.Timestamp(at(end)).replace(day=1) - pd.Timedelta(days=1)).strftime("%Y-%m")
    row("monthly, one station", time_command("marigraph", "monthly", "-c", config, "--month", month, "-o", folder))
    row("import of that CSV", time_command("marigraph", "import", "copy", folder / "out.csv", "-c", config))
    row("backup", time_command("marigraph", "backup", "-c", config, "-o", folder / "copy.sqlite"))


def store_of_one_gauge(folder, full):
    days = 365 if full else 20
    end = int(time.time()) // DAY * DAY
    start = end - days * DAY
    config = write_config(folder)
    fill_store(folder, start, days * DAY // 5)
    records_as_arrays(folder, start)
    commands_on_records(folder, config, end, min(days, 60))


if __name__ == "__main__":
    run(store_of_one_gauge)
