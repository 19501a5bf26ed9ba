"""Grouping wave alarms into events, and working out which gauges confirm each other.

Two alarms can be one wave if the time between them is no longer than a slow tsunami needs for the distance. Across an
ocean that allows a day, in which some gauge is likely to have a chance alert. So distant alarms are joined only if
the wave is known to be large: both are large, or one is large and is confirmed by its own neighbours.
"""

from collections import defaultdict
from collections.abc import Iterable

from marigraph.service.alarms.neighbours import SAME_HARBOUR_KM, GaugeMap, gauge_positions
from marigraph.service.alarms.register import AlarmRegister
from marigraph.service.alarms.wording import THIS_GAUGE_ONLY, TSUNAMI_FROM_LEVEL, grade_wave
from marigraph.service.context import Context
from marigraph.store import alarms, events
from marigraph.store.alarms import Alarm
from marigraph.text import counted
from marigraph_core.units import SECONDS_PER_HOUR

SLOWEST_WAVE_KM_PER_S = 0.1  # The speed in 1,000 m of water. The open ocean carries a tsunami twice as fast.
TRAVEL_ALLOWANCE_S = SECONDS_PER_HOUR  # For crossing the shelf, and for an alert that misses the first crest.
LONGEST_TRAVEL_S = 30 * SECONDS_PER_HOUR
LISTENING_WITHIN_S = 900  # A neighbour that has been silent for longer neither agrees nor disagrees.


class EventGrouper:
    """Keeps each wave alarm's `event`, `agreement` and `confirmed` up to date."""

    def __init__(self, context: Context, register: AlarmRegister) -> None:
        self._context = context
        self._register = register
        self._maps: dict[bool, GaugeMap] = {}

    def regroup(self, changed: list[Alarm]) -> None:
        """Take in wave alarms that have changed. Real alerts, simulated ones and each drill are kept apart."""
        since = min(alarm.onset for alarm in changed) - LONGEST_TRAVEL_S
        until = max(alarm.last_seen for alarm in changed) + LONGEST_TRAVEL_S
        changed_ids = {alarm.id for alarm in changed}
        recent = {alarm.id: alarm for alarm in changed}
        for alarm in alarms.waves_seen_between(self._context.db, since, until):
            if alarm.event:
                recent.setdefault(alarm.id, alarm)
        for exercise, drill in {(alarm.exercise, alarm.drill) for alarm in changed}:
            peers = [alarm for alarm in recent.values() if (alarm.exercise, alarm.drill) == (exercise, drill)]
            self._regroup_peers(peers, changed_ids, self._map(exercise))

    def _map(self, exercise: bool) -> GaugeMap:
        positions = gauge_positions(self._context)
        if not exercise:
            by_id = self._context.by_id
            positions = {station: position for station, position in positions.items() if not by_id[station].simulated}
        if exercise not in self._maps or self._maps[exercise].positions != positions:
            self._maps[exercise] = GaugeMap(positions)
        return self._maps[exercise]

    def _regroup_peers(self, peers: list[Alarm], changed_ids: set[int], gauge_map: GaugeMap) -> None:
        valid = [alarm for alarm in peers if alarm.state != "dismissed"]
        witnesses = _neighbour_witnesses(valid, gauge_map)
        sources = [alarm for alarm in valid if _is_large(alarm) and witnesses[alarm.id]]
        source_ids = {alarm.id for alarm in sources}

        for alarm in peers:
            if alarm.id in changed_ids or len(witnesses[alarm.id]) > alarm.agreeing:
                linked = [other for other in valid if _are_linked(alarm, other, witnesses, source_ids, gauge_map)]
                self._join(alarm, linked if alarm.state != "dismissed" else [], peers)

        for alarm in valid:
            agreeing = witnesses[alarm.id]
            distant = set() if agreeing else _distant_witnesses(alarm, valid, source_ids, gauge_map)
            self._set_agreement(alarm, agreeing, distant, gauge_map)

    def _join(self, alarm: Alarm, linked: list[Alarm], peers: list[Alarm]) -> None:
        """Put an alarm and those that it is linked to in one event: the oldest that any of them has."""
        db = self._context.db
        joined = {other.event for other in [alarm, *linked] if other.event}
        event = min(joined) if joined else events.add(db)
        absorbed = joined - {event}
        for other_event in absorbed:
            events.merge(db, other_event, into=event)
        for other in peers if absorbed else ():
            if other.event in absorbed:
                other.event = event
        if alarm.event is None:
            alarm.event = event
            self._register.save(alarm)

    def _set_agreement(self, alarm: Alarm, agreeing: set[int], distant: set[int], gauge_map: GaugeMap) -> None:
        if agreeing:
            # A station also agrees if this one is among its neighbours. It is counted only if no nearer one agrees.
            neighbours = gauge_map.neighbours(alarm.station_id)
            nearest = agreeing if alarm.drill else agreeing.intersection(neighbours) or agreeing
            asked = nearest.union(self._listening(neighbours))
            agreement = f"{len(nearest)} of {counted(len(asked), 'neighbour')}"
        elif distant:
            agreement = counted(len(distant), "distant gauge")
        else:
            agreement = THIS_GAUGE_ONLY
        # The witnesses of an alarm that is over may no longer be among the recent alarms, so it never loses any.
        has_gained = len(agreeing) > alarm.agreeing or (bool(distant) and not alarm.confirmed)
        is_unchanged = (agreement, len(agreeing)) == (alarm.agreement, alarm.agreeing)
        if is_unchanged or not (alarm.is_open or has_gained):
            return
        severity = alarm.severity
        alarm.agreement = agreement
        alarm.agreeing = len(agreeing)
        alarm.confirmed = bool(agreeing or distant)
        grade_wave(alarm)
        if alarm.is_open and (severity, alarm.severity) == ("warning", "tsunami"):
            self._register.worsen(alarm, f"Confirmed by {agreement}.")
        else:
            self._register.save(alarm)

    def _listening(self, stations: Iterable[int]) -> list[int]:
        heard_since = self._context.clock() - LISTENING_WITHIN_S
        return [station for station in stations if (self._context.by_id[station].heard or 0) >= heard_since]


def _neighbour_witnesses(valid: list[Alarm], gauge_map: GaugeMap) -> defaultdict[int, set[int]]:
    """For each alarm's id, the neighbouring stations that have an alarm which the same wave could explain."""
    by_station = defaultdict(list)
    for alarm in valid:
        by_station[alarm.station_id].append(alarm)
    witnesses = defaultdict(set)
    for alarm in valid:
        # A drill's stations all confirm each other, wherever they are.
        nearby = by_station.keys() - {alarm.station_id} if alarm.drill else gauge_map.neighbours(alarm.station_id)
        for station in nearby:
            for other in by_station.get(station, ()):
                if _could_be_one_wave(alarm, other, gauge_map):
                    witnesses[alarm.id].add(station)
                    witnesses[other.id].add(alarm.station_id)
    return witnesses


def _distant_witnesses(alarm: Alarm, valid: list[Alarm], source_ids: set[int], gauge_map: GaugeMap) -> set[int]:
    """The stations beyond the neighbours whose large waves confirm an alarm."""
    found = set()
    for other in valid:
        is_evidence = other.id in source_ids or (_is_large(alarm) and _is_large(other))
        if is_evidence and other.event == alarm.event and _could_be_one_wave(alarm, other, gauge_map):
            distance_km = gauge_map.distance_km(alarm.station_id, other.station_id) or 0
            if distance_km > SAME_HARBOUR_KM:
                found.add(other.station_id)
    return found


def _are_linked(
    alarm: Alarm, other: Alarm, witnesses: dict[int, set[int]], source_ids: set[int], gauge_map: GaugeMap
) -> bool:
    """Whether `other` brings `alarm` into an event that it is not yet in."""
    if other.event is None or other.event == alarm.event or not _could_be_one_wave(alarm, other, gauge_map):
        return False
    if other.station_id in witnesses[alarm.id] or alarm.id in source_ids or other.id in source_ids:
        return True
    distance_km = gauge_map.distance_km(alarm.station_id, other.station_id) or 0
    return distance_km <= SAME_HARBOUR_KM or (_is_large(alarm) and _is_large(other))


def _could_be_one_wave(first: Alarm, second: Alarm, gauge_map: GaugeMap) -> bool:
    if first.drill:
        return True
    distance_km = gauge_map.distance_km(first.station_id, second.station_id)
    if distance_km is None:
        return False
    time_between_s = max(first.onset, second.onset) - min(first.last_seen, second.last_seen)
    return time_between_s <= distance_km / SLOWEST_WAVE_KM_PER_S + TRAVEL_ALLOWANCE_S


def _is_large(alarm: Alarm) -> bool:
    return alarm.level >= TSUNAMI_FROM_LEVEL
