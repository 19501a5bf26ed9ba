"""The six bands, what files call them, and the indices that are made from them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marigraph_core.errors import InputError

Pixels = NDArray[np.float32]  # one row to a band or an index

BANDS = ("blue", "green", "red", "nir", "swir1", "swir2")
FEATURES = (*BANDS, "ndvi", "ndmi_mangrove", "ndmi_moisture", "mndwi", "simple_ratio", "gcvi")
# TM is Landsat 4, 5 and 7, OLI is Landsat 8 and 9, and MSI is Sentinel-2.
NUMBERS = {"tm": (1, 2, 3, 4, 5, 7), "oli": (2, 3, 4, 5, 6, 7), "msi": (2, 3, 4, 8, 11, 12)}
COLLECTION_1 = (0.0001, 0.0)  # scale and offset
COLLECTION_2 = (0.0000275, -0.2)
DARKEST = np.float32(0.0001)  # dark water can come out at or under zero, which would wreck a ratio
SATURATED = 1.599  # USGS codes saturation as 1.6 or 2

_NUMBERED = re.compile(r"(?:sr|toa)?b(?:and)?0?(\d\d?)(?:reflectance|median|mean)?")
_ALIASES = {"nir08": "nir", "nearinfrared": "nir", "swir16": "swir1", "swir22": "swir2"}


@dataclass(frozen=True)
class Hints:
    """What the user says about files that do not say it themselves."""

    bands: Sequence[str] | None = None
    sensor: str | None = None
    scale: float | None = None
    offset: float = 0.0

    def __post_init__(self) -> None:
        if self.sensor not in (None, *NUMBERS):
            raise InputError(f"There is no sensor {self.sensor!r}: choose tm, oli or msi.")
        if not math.isfinite(self.offset) or not (
            0 < self.scale < math.inf if self.scale is not None else not self.offset
        ):
            raise InputError("--scale takes a number above zero, and --offset a number that goes with it.")

    def scaling(self, path: Path, names: Sequence[str], values: NDArray[Any]) -> tuple[float, float]:
        """The scale and offset that make reflectance of `values`, a sample of the near infrared."""
        typical = float(np.median(values[values != 0])) if values.any() else 0.0
        if values.dtype.kind == "f" and typical < SATURATED:
            return 1.0, 0.0
        if self.scale is None:
            if any(re.fullmatch(r"srb\d", plain(name)) for name in names) and typical > 6000:
                return COLLECTION_2
            raise InputError(
                f"{path} does not say how its numbers become reflectance: give --scale, such as 0.0001 "
                "(for Collection 2, --scale 0.0000275 --offset -0.2)."
            )
        if typical and not -0.05 < (reflectance := typical * self.scale + self.offset) < SATURATED:
            raise InputError(f"That --scale gives {path} a typical reflectance of {reflectance:.3g}: check it.")
        return self.scale, self.offset


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def band_number(name: str) -> int | None:
    return int(match[1]) if (match := _NUMBERED.fullmatch(plain(name))) else None


def find_bands(path: Path, names: Sequence[str], sensor: str | None) -> tuple[list[int], str | None] | None:
    """Where the six bands stand among `names`, and the sensor if it is known. None if they are not all there."""
    words = [_ALIASES.get(plain(name), plain(name)) for name in names]
    numbers = [band_number(name) for name in names]
    if set(BANDS) <= set(words):
        keys: list[Any] = words
        wanted: Sequence[Any] = BANDS
    else:
        possible = [each for each, needed in NUMBERS.items() if set(needed) <= set(numbers)]
        if not possible:
            return None
        if sensor not in possible:
            if len(possible) > 1 and not ({10, 11} & set(numbers) or "stb10" in words):
                raise InputError(f"{path} does not say whose band numbers it uses: give --sensor tm or --sensor oli.")
            sensor = possible[-1]
        keys, wanted = numbers, NUMBERS[str(sensor)]
    if twice := [names[keys.index(key)] for key in wanted if keys.count(key) > 1]:
        raise InputError(f"{path} has the band {twice[0]!r} twice: remove one.")
    return [keys.index(key) for key in wanted], sensor


def features(reflectance: Pixels) -> Pixels:
    """What the forest sees, in the order of FEATURES, from the six bands."""
    _, green, red, nir, swir1, swir2 = np.maximum(reflectance, DARKEST)
    pairs = (nir, red), (swir2, green), (nir, swir1), (green, swir1)
    return np.stack([*reflectance, *((a - b) / (a + b) for a, b in pairs), nir / red, nir / green - 1])


def ndvi(reflectance: Pixels) -> Pixels:
    red, nir = np.maximum(reflectance[2:4], DARKEST)
    return np.asarray((nir - red) / (nir + red))
