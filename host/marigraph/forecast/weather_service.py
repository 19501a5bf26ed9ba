"""A weather forecast from Open-Meteo (https://open-meteo.com, CC BY 4.0). Nothing calls it unless asked to."""

import json
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import parse_qsl, urlencode, urlsplit
from urllib.request import urlopen

import numpy as np
import pandas as pd

from marigraph.forecast.hours import to_times
from marigraph.text import printable
from marigraph_core.errors import InputError, MarigraphError
from marigraph_core.units import SECONDS_PER_HOUR

URL = "https://api.open-meteo.com/v1/forecast"
VARIABLES = {"pressure_msl": "pressure", "wind_speed_10m": "wind_speed", "wind_direction_10m": "wind_direction"}
UNITS = {"pressure_msl": "hPa", "wind_speed_10m": "m/s"}
_LARGEST_ANSWER_BYTES = 1_000_000  # A real answer has about 10,000.


def open_meteo(latitude: float, longitude: float, url: str = URL, timeout: float = 20) -> pd.DataFrame:
    """Fetch hourly `pressure`, `wind_speed` and `wind_direction` for the next days.

    The past week comes too, so that the forecaster can match it to the station's instruments.

    Args:
        latitude: Degrees north.
        longitude: Degrees east.
        url: The service. A query in it, such as a customer's `apikey`, is kept, and is never shown in a message.
        timeout: Seconds.

    Raises:
        InputError: If the place or the address is impossible.
        MarigraphError: If the service fails.
    """
    if not (-90 <= latitude <= 90 and -180 <= longitude <= 360):
        raise InputError(f"There is no place at {latitude}, {longitude}: give degrees north and east.")
    try:
        address = urlsplit(url)
    except ValueError:
        address = urlsplit("")
    if address.scheme not in ("http", "https") or not address.hostname or address.username:
        raise InputError(f"The weather service's address is not a plain web address: give one like {URL}.")
    query = dict(parse_qsl(address.query)) | {
        "latitude": f"{latitude:.4f}",
        "longitude": f"{(longitude + 180) % 360 - 180:.4f}",
        "hourly": ",".join(VARIABLES),
        "wind_speed_unit": "ms",
        "timeformat": "unixtime",
        "cell_selection": "sea",  # The default is the nearest land cell, whose wind is weaker.
        "past_days": "7",
        "forecast_days": "5",
    }
    service = f"The weather service at {address.hostname}"
    try:
        with urlopen(address._replace(query=urlencode(query)).geturl(), timeout=timeout) as response:
            answer = response.read(_LARGEST_ANSWER_BYTES)
    except HTTPError as error:
        raise MarigraphError(f"{service} refused ({_reason(error)}): check its address, or try later.") from None
    except (OSError, HTTPException, ValueError) as error:
        reason = getattr(error, "reason", None) or type(error).__name__
        raise MarigraphError(f"{service} did not answer ({reason}): check the network, or try later.") from None
    try:
        return _table(answer)
    except (ValueError, TypeError, KeyError, RecursionError):
        raise MarigraphError(f"{service} sent no hourly forecast in hPa and m/s: check its address.") from None


def _table(answer: bytes) -> pd.DataFrame:
    content = json.loads(answer)
    if any(content["hourly_units"][name] != unit for name, unit in UNITS.items()):
        raise ValueError("other units")
    hourly = content["hourly"]
    columns = {ours: np.array(hourly[theirs], float) for theirs, ours in VARIABLES.items()}
    return pd.DataFrame(columns, to_times(np.array(hourly["time"], float) / SECONDS_PER_HOUR))


def _reason(error: HTTPError) -> str:
    try:
        with error:
            reason = str(json.loads(error.read(_LARGEST_ANSWER_BYTES))["reason"])[:200]
    except (OSError, HTTPException, ValueError, TypeError, KeyError, RecursionError):
        return f"status {error.code}"
    return printable(reason)
