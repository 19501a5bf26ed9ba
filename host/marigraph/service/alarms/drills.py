"""Playing a drill. Its wave takes the path of a real alert from the sighting on, and touches no record or gauge."""

from marigraph.service.alarms.register import AlarmRegister
from marigraph.service.alarms.sightings import WaveSighting
from marigraph.service.alarms.waves import WaveAlarms
from marigraph.service.context import Context
from marigraph.store import alarms, drills
from marigraph.store.alarms import WAVE
from marigraph.store.database import Database
from marigraph.store.drills import Drill
from marigraph_core.quality import alert_level

DETECTION_DELAY_S = 1.5  # Sooner, the alarm would report a wave of a centimetre or less.


class DrillPlayer:
    """Plays the drill that `AlarmDesk.start_drill` has put in the store."""

    def __init__(self, context: Context, register: AlarmRegister, waves: WaveAlarms) -> None:
        self._context = context
        self._register = register
        self._waves = waves

    def play(self) -> None:
        """Report the wave as it is now at each station that it has reached, or end a drill that is over."""
        self.stop_if_due()
        drill = drills.running(self._context.db)
        if drill is None:
            return
        for station in drill.delays_s:
            if station in self._context.gauges:
                self._play_at(drill, station)

    def stop_if_due(self) -> None:
        """End the drill when its time is up, when it has been stopped, or as soon as a real wave alarm is open."""
        db = self._context.db
        now = self._context.clock()
        reason = "The drill is over."
        drill = drills.running(db)
        if drill and is_real_wave_open(db):
            reason = "The drill has been stopped, because there is a REAL alert."
        elif drill and now < drill.end:
            return
        if drill:
            drills.stop(db, drill.id, min(now, drill.end))
        for alarm in alarms.open_of_kind(db, WAVE):
            if alarm.drill:
                self._register.end(alarm, now, reason)

    def _play_at(self, drill: Drill, station: str) -> None:
        now = self._context.clock()
        arrival = drill.started + drill.delays_s[station]
        if now < arrival + DETECTION_DELAY_S:
            return
        first_crest = arrival + drill.period_s / 4
        peak = round(float(drill.departure(station, min(now, first_crest))), 3)
        sighting = WaveSighting(
            onset=arrival,
            time=now,
            level=alert_level(peak),
            is_live=True,
            key=f"drill-{drill.id}",
            peak=peak,
            trigger="drill",
            exercise=True,
            drill=drill.id,
        )
        self._waves.see(self._context.gauges[station], sighting)


def is_real_wave_open(db: Database) -> bool:
    """Return whether any wave alarm is open that is not an exercise."""
    return any(not alarm.exercise for alarm in alarms.open_of_kind(db, WAVE))
