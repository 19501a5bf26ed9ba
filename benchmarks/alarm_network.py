"""Real records as a network: is a tsunami one event with few notifications, and how often does a quiet sea sound?

MARIGRAPH_DATA names the folder of real records. Each record goes through the gauge's cleaner, and its alerts and levels
through the host's writer, store and apprise to a local web server. Only the broker and the clock are left out, so that
months take seconds.
"""

import os
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from timing import run, tell

# isort: split
import marigraph
from alarm_support import KM_PER_DEGREE, AlarmHost, Phone
from marigraph.store.waves import read_wave
from marigraph_core.protocol import topics
from marigraph_core.protocol.messages import Alert, Level
from marigraph_core.quality import RAISED_ABOVE
from marigraph_core.units import DAYS_PER_YEAR, SECONDS_PER_DAY, SECONDS_PER_HOUR
from service_support import EPOCH, at

# Degrees north and east, to about a kilometre.
CHILE = {
    "arica": (-18.48, -70.32),
    "patache": (-20.80, -70.20),
    "paposo": (-25.01, -70.47),
    "caldera": (-27.06, -70.82),
    "huasco": (-28.46, -71.22),
    "coquimbo": (-29.95, -71.34),
    "quintero": (-32.78, -71.53),
    "valparaiso": (-33.03, -71.63),
    "san_antonio": (-33.58, -71.62),
    "constitucion": (-35.36, -72.46),
    "talcahuano": (-36.70, -73.11),
    "lebu": (-37.59, -73.66),
    "juan_fernandez": (-33.64, -78.83),
    "easter_island": (-27.15, -109.44),
}
QUIET_SPACING_KM = 50
QUIET_ORDERS = 5
LEVELS_KEPT_S = 2 * SECONDS_PER_HOUR  # The host looks at no level that is further than this from an alert.
NO_SILENCE = "notify.silent_after_minutes = 1e6\nnotify.daily_message = false\n"


def clean(path):
    levels = pd.read_csv(path, index_col="time", parse_dates=True)[["level"]]
    cleaned = marigraph.clean(levels).sort_index()
    return cleaned.assign(seconds=cleaned.index.as_unit("s").astype("int64"))


def number(value):
    return None if pd.isna(value) else float(value)


def gauge_messages(station, cleaned, shift_s=0):
    """Yield the time, topic and payload of what a gauge would publish around its alerts."""
    raised_times = cleaned.seconds[cleaned.alert > RAISED_ABOVE].to_numpy()
    seconds = cleaned.seconds.to_numpy()
    is_near = raised_times.searchsorted(seconds + LEVELS_KEPT_S) > raised_times.searchsorted(seconds - LEVELS_KEPT_S)
    event = None
    for seq, row in enumerate(cleaned[is_near].itertuples()):
        now = row.seconds + shift_s
        raised = row.alert > RAISED_ABOVE
        state = {"station": station, "time": at(now), "alert": row.alert, "departure": number(row.departure)}
        if raised and not event:
            event = {"event": f"e{seq}", "onset": at(now), "peak": 0.0}
        if event:
            event["peak"] = max(event["peak"], state["departure"] or 0, key=abs)
            yield now, topics.topic(station, topics.ALERT), Alert(raised=raised, armed=True, **state, **event).encode()
        if not raised:
            event = None
        reason = row.reason if isinstance(row.reason, str) else None
        level = Level(run=1, seq=seq, level=number(row.level), flag=row.flag, reason=reason, **state)
        yield now, topics.topic(station, topics.LEVEL), level.encode()


def play(host, messages, positions):
    by_time = defaultdict(list)
    for seconds, topic, payload in messages:
        by_time[seconds].append((topic, payload))
    host.now = min(by_time, default=EPOCH)
    for station, (latitude, longitude) in positions.items():
        host.status(station=station, latitude=latitude, longitude=longitude)
    for seconds in sorted(by_time):
        host.now = seconds
        for topic, payload in by_time[seconds]:
            host.inbox.put(topic, payload, False)
        host.work(0)


def chile(folder, data):
    index = pd.read_csv(data / "corpus/index.csv", index_col="name", parse_dates=["arrival"])
    messages = []
    for station in CHILE:
        messages += gauge_messages(station, clean(data / f"corpus/{station}_2015.csv.gz"))
    with Phone() as phone, AlarmHost(folder / "chile", NO_SILENCE, [phone.url]) as host:
        play(host, messages, CHILE)
        sent = host.delivered().desk.notifications(limit=1000)[::-1]
        assert sorted(phone.titles) == sorted(each.title for each in sent)
        events = host.desk.events()
        first_alarms = {alarm.station: alarm for alarm in host.desk.alarms(kind="wave", limit=1000)}
        errors_min = []
        for station in CHILE:
            label = index.loc[f"{station}_2015"]
            alarm = first_alarms.get(station)
            error_min = np.inf
            if alarm:
                measures = read_wave(host.store, station, alarm.onset, alarm.end, alarm.peak).measures
                error_min = (measures.arrival - label.arrival.timestamp()) / 60
            print(f"{station}: {label['pick']} pick, arrival {error_min:+.0f} min", file=sys.stderr)
            if label["pick"] == "clear":
                errors_min.append(abs(error_min))
    early = [each for each in sent if each.time < sent[0].time + 2 * SECONDS_PER_HOUR]
    for each in early:
        print(f"{at(each.time):%H:%M} {each.title}", file=sys.stderr)
    tell("Illapel 2015: events, at stations", f"{len(events)}, at {len(first_alarms)} of {len(CHILE)}")
    tell("Its notifications", f"{len(early)} in the first two hours; {len(sent)} in twelve")
    waits_s = [
        next(each.time for each in sent if f"(Alarm {alarm.id})" in each.body) - alarm.raised_at
        for alarm in first_alarms.values()
    ]
    tell("The longest wait of a gauge's first alert", f"{max(waits_s) / 60:.0f} min")
    within = sum(error <= 10 for error in errors_min)
    tell("Its clear arrivals", f"{within} of {len(errors_min)} within 10 min; median {np.median(errors_min):.0f} min")


def quiet(folder, data):
    """The records come from many seas and years. They are moved to one coast and date, so that alerts can meet."""
    paths = []
    for part, suffix in (("corpus", ".csv.gz"), ("records", ".csv")):
        names = pd.read_csv(data / part / "index.csv").query("kind == 'quiet'").name
        paths += [data / part / f"{name}{suffix}" for name in names if not name.startswith("made_up")]
    records = {path.name.partition(".")[0]: clean(path) for path in paths}
    seconds = sum(table.level_raw.count() * np.median(np.diff(table.seconds)) for table in records.values())
    years = seconds / SECONDS_PER_DAY / DAYS_PER_YEAR
    messages = []
    for station, table in records.items():
        messages += gauge_messages(station, table, EPOCH - table.seconds.iloc[0])
    sirens = []
    for seed in range(QUIET_ORDERS):
        places = np.random.default_rng(seed).permutation(len(records)) * QUIET_SPACING_KM / KM_PER_DEGREE
        with AlarmHost(folder / f"quiet{seed}", NO_SILENCE) as host:
            play(host, messages, {station: (float(north), 0) for station, north in zip(records, places, strict=True)})
            alarms = host.desk.alarms(kind="wave", limit=100_000)
        sirens.append(len({alarm.event for alarm in alarms if alarm.severity == "tsunami"}))
    loud = sum(alarm.level >= 5 for alarm in alarms)
    job = f"{len(records)} quiet records, {years:.2f} station-years"
    tell(job, f"{len(alarms)} alarms; {loud} reach level 5")
    worst = f"{max(sirens) / years:.2f} a station-year at worst"
    tell(f"Sirens, with them {QUIET_SPACING_KM} km apart in {QUIET_ORDERS} orders", f"{sirens}: {worst}")


def networks(folder, _):
    if "MARIGRAPH_DATA" not in os.environ:
        print("Skipped: set MARIGRAPH_DATA to the folder of real records.")
        return
    data = Path(os.environ["MARIGRAPH_DATA"])
    chile(folder, data)
    quiet(folder, data)


if __name__ == "__main__":
    run(networks)
