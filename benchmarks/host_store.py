"""The store's size, and its zooms, export, import and backup: with 20 days of records, or a year with --full."""

import time
from collections import Counter

import numpy as np
import pandas as pd

from timing import row, run, tell, time_call, time_command

# isort: split
from made_up_gauges import DAY, RUN, full_record, hourly_history
from marigraph.store import history, means
from marigraph.store.database import add_station, opened, transaction
from marigraph.store.reader import Store
from marigraph.store.replica import Replica
from marigraph_core.protocol.entries import Span
from service_support import at, write_config


def store_of_one_gauge(folder, full):
    days, config = 365 if full else 20, write_config(folder)
    count, start = days * DAY // 5, int(time.time()) // DAY * DAY - days * DAY
    with opened(folder / "store", "rwc") as db:
        replica, station = Replica(db, Counter()), add_station(db, "quay")
        peak = count // 3
        for first in range(0, count, 2000):
            entries = [full_record(seq, start) for seq in range(first, min(first + 2000, count))]
            if first <= peak < first + 2000:
                entries[peak - first].level = 6.5
            with transaction(db):
                replica.add(station, Span(run=RUN, first=first, last=entries[-1].seq), entries)
                means.refresh(db, station)
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        size = (folder / "store" / "store.sqlite").stat().st_size
        tell(f"{count:,} records with every field", f"{size / count:.1f} bytes each, with means and indexes")
        history.load(db, "quay", hourly_history(9 * 365, start))

    store, middle, times = Store(folder / "store"), start + 5 * peak, {}
    for span in np.geomspace(5, 3650 * DAY, 60):
        since = max(middle - span * 0.4, middle - 9 * 365 * DAY) if span < days * DAY else start + days * DAY - span
        since = min(since, middle)
        assert np.nanmax(store.series("quay", since, since + span).columns["high"]) == 6.5, "a peak was lost"
        times[span] = time_call(lambda: store.series("quay", since, since + span))
    worst = max(times, key=lambda span: times[span].cpu)
    with opened(folder / "store") as db:
        plain = "SELECT avg(level), min(level), max(level) FROM records GROUP BY time / 315360"
        peer = time_call(lambda: db.execute(plain).fetchall())
        row("Zoom, ten years", times[max(times)], "GROUP BY on the records", peer)
    row(f"Zoom, the slowest of 60 spans from 5 s to ten years ({worst / 3600:,.0f} h)", times[worst])

    since = at(start + (days - min(days, 60)) * DAY).isoformat()
    script = (
        "import pandas, sqlite3;"
        f"pandas.read_sql('SELECT * FROM levels WHERE time >= {pd.Timestamp(since).timestamp()}',"
        f" sqlite3.connect('{folder}/store/store.sqlite'), parse_dates=['time']).to_csv('{folder}/peer.csv')"
    )
    export = ("marigraph", "export", "quay", "-c", config, "--since", since, "-o")
    row(
        f"export, {min(days, 60)} days to CSV",
        time_command(*export, folder / "out.csv"),
        "pandas",
        time_command("python", "-c", script),
    )
    row("import of that file", time_command("marigraph", "import", "copy", folder / "out.csv", "-c", config))
    if full:
        row("export, ten years to NetCDF", time_command(*export[:5], "-o", folder / "out.nc"))
    row("backup", time_command("marigraph", "backup", "-c", config, "-o", folder / "copy.sqlite"))


if __name__ == "__main__":
    run(store_of_one_gauge)
