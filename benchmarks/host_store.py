"""The store's size and zooms, its commands, and its deliveries. --full takes a year of records and a million rows."""

import time
from collections import Counter

import numpy as np
import pandas as pd

from timing import row, run, tell, time_call, time_command

# isort: split
from made_up_gauges import DAY, RUN, full_record, hourly_history
from marigraph import write
from marigraph.store import history, means
from marigraph.store.columns import RECORDS
from marigraph.store.database import opened, transaction
from marigraph.store.reader import Store
from marigraph.store.replica import Replica
from marigraph.store.stations import add_station, set_position
from marigraph_core.protocol.entries import Span
from service_support import at, write_config
from store_support import stormy_levels

PEAK_M = 6.5


def fill_store(folder, start, count):
    """Store a gauge's records, with one peak a third of the way in, after nine years of hourly history."""
    with opened(folder / "store", "rwc") as db:
        replica = Replica(db, Counter())
        station = add_station(db, "quay")
        set_position(db, station, 44.15, 28.67)
        peak = count // 3
        for first in range(0, count, 2000):
            entries = [full_record(seq, start) for seq in range(first, min(first + 2000, count))]
            if first <= peak < first + 2000:
                entries[peak - first].level = PEAK_M
            with transaction(db):
                replica.add(station, Span(run=RUN, first=first, last=entries[-1].seq), entries)
                means.refresh(db, station)
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        size = (folder / "store" / "store.sqlite").stat().st_size
        tell(f"{count:,} records with every field", f"{size / count:.1f} bytes each, with means and indexes")
        history.load(db, "quay", hourly_history(9 * 365, start))
    return start + 5 * peak


def zooms(folder, start, days, peak_time):
    store = Store(folder / "store")
    costs = {}
    for span in np.geomspace(5, 3650 * DAY, 60):
        since = peak_time - span * 0.4 if span < days * DAY else min(start + days * DAY - span, peak_time)
        assert np.nanmax(store.series("quay", since, since + span).columns["high"]) == PEAK_M, "a peak was lost"
        costs[span] = time_call(lambda: store.series("quay", since, since + span))
    slowest = max(costs, key=lambda span: costs[span].cpu)
    with opened(folder / "store") as db:
        plain = "SELECT avg(level), min(level), max(level) FROM records GROUP BY time / 315360"
        peer = time_call(lambda: db.execute(plain).fetchall())
        row("Zoom, ten years", costs[max(costs)], "GROUP BY on the records", peer)
        row(f"Zoom, the slowest of 60 spans from 5 s to ten years ({slowest / 3600:,.0f} h)", costs[slowest])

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


def commands_on_history(folder, rows):
    config = write_config(folder)
    path = folder / "minutes.csv"
    table = stormy_levels(1e9 + 20, 1e9 + 20 + 60 * rows, 60)
    write(table.assign(pressure=(1033 - 10 * table["level"]).round(1)), path)
    script = f"""
import pandas, sqlite3
pandas.read_csv("{path}", parse_dates=["time"], index_col="time").to_sql("levels", sqlite3.connect("{folder}/peer"))
"""
    ours = time_command("marigraph", "import", "quay", path, "--latitude", 44, "-c", config)
    row(f"import, {rows:,} minutes", ours, "pandas, with no means", time_command("python", "-c", script))
    correct = ("marigraph", "correct", "quay", "--shift", 0.1, "--datum", "chart", "-c", config)
    row("correct, all of them", time_command(*correct))
    row("export, all of them", time_command("marigraph", "export", "quay", "-c", config, "-o", folder / "out.csv"))


def store_of_one_gauge(folder, full):
    days = 365 if full else 20
    end = int(time.time()) // DAY * DAY
    start = end - days * DAY
    config = write_config(folder)
    peak_time = fill_store(folder, start, days * DAY // 5)
    zooms(folder, start, days, peak_time)
    commands_on_records(folder, config, end, min(days, 60))
    commands_on_history(folder / "history", 1_000_000 if full else 100_000)


if __name__ == "__main__":
    run(store_of_one_gauge)
