"""What centres need to know of a station besides its levels."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from marigraph_core.errors import InputError

if TYPE_CHECKING:  # host.toml's settings import this module, and must load quickly.
    from marigraph.store.stations import StationRow

CODE_LENGTH = 5  # Both miniSEED and BUFR have room for five characters.
UNREGISTERED_NETWORK = "XX"  # The FDSN keeps this code for tests.
UNKNOWN_CENTRE = 65535  # BUFR's missing value for the originating centre.


@dataclass(frozen=True)
class DeliveryDetails:
    """A station's codes, and its position if that is not to be taken from the store.

    Attributes:
        code: Up to five capitals and digits. By default they are the first five of the station's name.
        network: The FDSN network code, for miniSEED.
        centre: The WMO number of the originating centre, for BUFR.
        uhslc_number: The station's number at the University of Hawaii Sea Level Center.
        latitude: In degrees north.
        longitude: In degrees east.
    """

    code: str | None = None
    network: str = UNREGISTERED_NETWORK
    centre: int = UNKNOWN_CENTRE
    uhslc_number: int = 0
    latitude: float | None = None
    longitude: float | None = None

    def station_code(self, name: str) -> str:
        """Return the code of the station with this name."""
        return self.code or re.sub(r"[^A-Z0-9]", "", name.upper())[:CODE_LENGTH]

    def position(self, station: "StationRow") -> tuple[float, float]:
        """Return the latitude, and the longitude from −180 to 180.

        Raises:
            InputError: Neither these details nor the store have the position.
        """
        latitude = station.latitude if self.latitude is None else self.latitude
        longitude = station.longitude if self.longitude is None else self.longitude
        if latitude is None or longitude is None:
            raise InputError(
                f"The position of {station.name} is not known: "
                f"give its latitude and longitude under [stations.{station.name}] in host.toml."
            )
        return latitude, longitude - 360 if longitude > 180 else longitude
