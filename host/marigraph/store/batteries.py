"""The lowest voltage of each gauge's battery on each day. Days count from 1970."""

from marigraph.store.database import Database


def record_voltage(db: Database, station: int, day: int, volts: float) -> None:
    """Keep this voltage if it is the day's lowest so far."""
    upsert = "INSERT INTO batteries VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET lowest = ?3 WHERE ?3 < lowest"
    db.execute(upsert, (station, day, volts))


def daily_lows(db: Database, station: int, first_day: int, last_day: int) -> list[float]:
    """Return the lowest voltage of each day that has one, in order. Both ends are included."""
    query = "SELECT lowest FROM batteries WHERE station = ? AND day BETWEEN ? AND ? ORDER BY day"
    return [volts for (volts,) in db.execute(query, (station, first_day, last_day))]
