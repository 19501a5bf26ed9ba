"""For the tests of alarms and notifications: a phone, a scripted gauge, and the seas that it sees."""

import json
import math

from marigraph_core.protocol.entries import Record
from marigraph_core.protocol.messages import Alert
from service_support import Host, Server, at, tide

NO_FORECASTS = "forecast.enabled = false\n"
NOTIFY = 'notify.urls_file = "urls"\n'
RAISED = "TSUNAMI ALERT at quay"
UNUSUAL = "Unusual wave at quay"
ENDED = "The alert at quay has ended"
KM_PER_DEGREE = 111.2


class Phone(Server):
    """Takes apprise's JSON notifications. It answers with `status`."""

    def __init__(self):
        self.status = 200
        self.attempts = 0
        self.messages = []
        super().__init__(self._receive)
        self.url = f"json://{self.address}"

    def _receive(self, _, __, body):
        self.attempts += 1
        status = self.status
        if status == 200:
            self.messages.append(json.loads(body))
        return status, b""

    @property
    def titles(self):
        return [message["title"] for message in self.messages]


class AlarmHost(Host):
    """A host that makes no forecasts. `urls` are the lines of its file of URLs."""

    def __init__(self, folder, text="", urls=()):
        super().__init__(folder, NO_FORECASTS + (NOTIFY if urls else "") + text)
        (self.config.parent / "urls").write_text("\n".join(urls))
        self._seq = 0

    def alert(self, level=7, event="a1", onset=None, station="quay", retained=False, **fields):
        """Hear a gauge's `alert` message. It is raised unless `level` is 0."""
        usual = {"time": at(self.now), "armed": True, "peak": 0.1 if 0 < level < 5 else 0.62}
        onset = at(self.now if onset is None else onset)
        message = Alert(station=station, alert=level, raised=level > 0, event=event, onset=onset, **usual | fields)
        return self.hear("alert", message, retained, station)

    def place(self, station, north_km, **fields):
        """Hear of a gauge on the meridian of Greenwich."""
        return self.status(station=station, latitude=north_km / KM_PER_DEGREE, longitude=0, **fields)

    def sea(self, minutes, amplitude=0.0, station="quay", **fields):
        """Let time pass, with a record each minute of the tide and a wave of 12 minutes."""
        start = self.now
        self.now += 60 * minutes
        records = [self.record_at(start + 60 * minute, amplitude, **fields) for minute in range(1, minutes + 1)]
        return self.batch(records, station=station).work(3)

    def record_at(self, seconds, amplitude=0.0, **fields):
        self._seq += 1
        wave = amplitude * math.sin(2 * math.pi * seconds / 720)
        usual = {"flag": 1, "level": round(tide(seconds) + wave, 4), "departure": round(wave, 3)}
        return Record(run=7, seq=self._seq, time=at(round(seconds)), **usual | fields)

    def waves(self):
        """Every wave alarm, oldest first."""
        return self.desk.alarms(kind="wave")[::-1]

    def told_of(self, kind):
        found = "SELECT title FROM notifications JOIN deliveries ON notification = id WHERE channel = ''"
        return [title for (title,) in self.sql(f"{found} AND kind = ? ORDER BY id", kind)]

    def delivered(self):
        self.until(lambda: not self.sql("SELECT 1 FROM deliveries WHERE state = 'pending'"))
        return self
