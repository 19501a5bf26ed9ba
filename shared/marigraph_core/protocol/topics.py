"""The MQTT topics, all under marigraph/<station>/. Pass ANY as the station to subscribe to every one."""

from marigraph_core.names import NAME_PATTERN as NAME_PATTERN  # what a station's part of a topic must match

ANY = "+"

# From the gauge
LEVEL = "level"
ALERT = "alert"
STATUS = "status"
LOG = "log"  # batches that nobody asked for: entries that are not records, and a metered gauge's minute
ANSWER = "resend/answer"  # followed by /<host>
TIME_REQUEST = "time/request"
PHOTO = "photo"
COMMAND_RESULT = "command/result"

# From the host
FORECAST = "forecast"
THRESHOLD = "threshold"
REQUEST = "resend/request"
TIME_ANSWER = "time/answer"

# From an operator
COMMAND = "command/request"


def topic(station: str, *parts: str) -> str:
    """Return the full name of one of a station's topics."""
    return "/".join(("marigraph", station, *parts))


def split(name: str) -> tuple[str, str]:
    """Return the station of a full topic name, and the part that follows it."""
    station, _, rest = name.removeprefix("marigraph/").partition("/")
    return station, rest
