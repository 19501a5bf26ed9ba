"""The photographs that gauges take during alerts. Past a limit the oldest are deleted."""

from typing import NamedTuple

from marigraph.store.database import FOREVER, Database, fetch_value
from marigraph_core.protocol.messages import Photo

MAX_PHOTOS_PER_STATION = 100  # A gauge sends at most ten for one alert.
MAX_TOTAL_BYTES = 500_000_000
MEDIA_TYPE = "image/jpeg"


class StoredPhoto(NamedTuple):
    """A photograph, without its image."""

    id: int
    time: float  # when it was taken; or when it arrived, if the gauge had no date
    event: str  # the id of its alert
    simulated: bool


def save(db: Database, station: int, photo: Photo, received: float) -> None:
    """Store a photograph, unless it is stored already. `received` is the present time, in Unix seconds."""
    taken = photo.time.timestamp() if photo.time else received
    db.execute(
        "INSERT OR IGNORE INTO photos (station, event, number, time, simulated, image) VALUES (?, ?, ?, ?, ?, ?)",
        (station, photo.event, photo.number, taken, photo.simulated, photo.image),
    )
    surplus = "SELECT id FROM photos WHERE station = ? ORDER BY id DESC LIMIT -1 OFFSET ?"
    db.execute(f"DELETE FROM photos WHERE id IN ({surplus})", (station, MAX_PHOTOS_PER_STATION))
    running_totals = "SELECT id, sum(length(image)) OVER (ORDER BY id DESC) AS total FROM photos"
    db.execute(
        f"DELETE FROM photos WHERE id IN (SELECT id FROM ({running_totals}) WHERE total > ?)", (MAX_TOTAL_BYTES,)
    )


def list_photos(db: Database, station: int, since: float = -FOREVER, until: float = FOREVER) -> list[StoredPhoto]:
    """Return the photographs of a period, oldest first."""
    query = "SELECT id, time, event, simulated FROM photos WHERE station = ? AND time >= ? AND time < ? ORDER BY time"
    rows = db.execute(query, (station, since, until))
    return [StoredPhoto(number, time, event, bool(simulated)) for number, time, event, simulated in rows]


def read_image(db: Database, station: int, photo_id: int) -> bytes | None:
    """Return the JPEG, or None if the station has no photograph with this id."""
    image: bytes | None = fetch_value(db, "SELECT image FROM photos WHERE station = ? AND id = ?", station, photo_id)
    return image
