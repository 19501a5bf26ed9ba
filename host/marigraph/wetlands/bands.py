"""The six spectral bands, their names in files, and the indices that are computed from them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from marigraph_core.errors import InputError

Pixels = NDArray[np.float32]  # (band or index, pixel)

BANDS = ("blue", "green", "red", "nir", "swir1", "swir2")
NIR = BANDS.index("nir")
FEATURES = (*BANDS, "ndvi", "ndmi_mangrove", "ndmi_moisture", "mndwi", "simple_ratio", "gcvi")
# TM is Landsat 4, 5 and 7, OLI is Landsat 8 and 9, and MSI is Sentinel-2.
BAND_NUMBERS = {"tm": (1, 2, 3, 4, 5, 7), "oli": (2, 3, 4, 5, 6, 7), "msi": (2, 3, 4, 8, 11, 12)}
COLLECTION_1 = (0.0001, 0.0)  # scale and offset
COLLECTION_2 = (0.0000275, -0.2)
COLLECTION_1_FILL = -9999
COLLECTION_2_MIN_TYPICAL_COUNT = 6000  # Collection 2 stores a reflectance of zero as 7273.
MIN_TYPICAL_REFLECTANCE = -0.05
MIN_RATIO_REFLECTANCE = np.float32(0.0001)  # Dark water can be zero or less, which would make a ratio meaningless.
SATURATED = 1.599  # USGS codes saturation as 1.6 or 2.

_NUMBERED = re.compile(r"(?:sr|toa)?b(?:and)?0?(\d\d?)(?:reflectance|median|mean)?")
_ALIASES = {"nir08": "nir", "nearinfrared": "nir", "swir16": "swir1", "swir22": "swir2"}


@dataclass(frozen=True)
class BandOptions:
    """What the user states about the bands of files that do not state it."""

    bands: Sequence[str] | None = None
    sensor: str | None = None
    scale: float | None = None
    offset: float = 0.0

    def __post_init__(self) -> None:
        if self.sensor not in (None, *BAND_NUMBERS):
            raise InputError(f"There is no sensor {self.sensor!r}: choose tm, oli or msi.")
        is_valid = not self.offset if self.scale is None else 0 < self.scale < math.inf
        if not is_valid or not math.isfinite(self.offset):
            raise InputError("`scale` takes a number above zero, and `offset` a number that goes with it.")

    def scaling(self, path: Path, names: Sequence[str], values: NDArray[Any]) -> tuple[float, float]:
        """Return the scale and offset that turn `values`, a sample of the near infrared, into reflectance."""
        typical = float(np.median(values[values != 0])) if values.any() else 0.0
        if values.dtype.kind == "f" and typical < SATURATED:
            return 1.0, 0.0
        if self.scale is None:
            has_usgs_names = any(re.fullmatch(r"srb\d", normalise_name(name)) for name in names)
            if has_usgs_names and typical > COLLECTION_2_MIN_TYPICAL_COUNT:
                return COLLECTION_2
            raise InputError(
                f"{path} does not say how its numbers become reflectance: give `scale`, such as 0.0001 "
                "(for Collection 2, `scale=0.0000275` and `offset=-0.2`)."
            )
        reflectance = typical * self.scale + self.offset
        if typical and not MIN_TYPICAL_REFLECTANCE < reflectance < SATURATED:
            raise InputError(f"That `scale` gives {path} a typical reflectance of {reflectance:.3g}: check it.")
        return self.scale, self.offset


def normalise_name(name: str) -> str:
    """Return the letters and digits of a band's or column's name, in lower case."""
    return re.sub(r"[\W_]", "", name.casefold())


def band_number(name: str) -> int | None:
    """Return the number in a name such as B4 or SR_B4."""
    match = _NUMBERED.fullmatch(normalise_name(name))
    return int(match[1]) if match else None


def find_bands(path: Path, names: Sequence[str], sensor: str | None) -> tuple[list[int], str | None] | None:
    """Return the positions of the six bands in `names`, and the sensor if it is known. None if a band is absent."""
    words = [_ALIASES.get(word, word) for word in map(normalise_name, names)]
    if set(BANDS) <= set(words):
        return _positions(path, names, words, BANDS), sensor
    numbers = [band_number(name) for name in names]
    possible = [each for each, needed in BAND_NUMBERS.items() if set(needed) <= set(numbers)]
    if not possible:
        return None
    if sensor is None or sensor not in possible:
        rules_out_tm = 10 in numbers or 11 in numbers or "stb10" in words
        if len(possible) > 1 and not rules_out_tm:
            raise InputError(f"{path} does not say whose band numbers it uses: give `sensor=tm` or `sensor=oli`.")
        sensor = possible[-1]
    return _positions(path, names, numbers, BAND_NUMBERS[sensor]), sensor


def _positions(path: Path, names: Sequence[str], keys: Sequence[Any], wanted: Sequence[Any]) -> list[int]:
    for key in wanted:
        if keys.count(key) > 1:
            raise InputError(f"{path} has the band {names[keys.index(key)]!r} twice: remove one.")
    return [keys.index(key) for key in wanted]


def features(reflectance: Pixels) -> Pixels:
    """Return the forest's inputs, in the order of FEATURES, from the six bands."""
    _, green, red, nir, swir1, swir2 = np.maximum(reflectance, MIN_RATIO_REFLECTANCE)
    pairs = [(nir, red), (swir2, green), (nir, swir1), (green, swir1)]
    differences = [(first - second) / (first + second) for first, second in pairs]
    return np.stack([*reflectance, *differences, nir / red, nir / green - 1])


def ndvi(reflectance: Pixels) -> Pixels:
    """Return the normalised difference vegetation index, from the six bands."""
    red, nir = np.maximum(reflectance[2:4], MIN_RATIO_REFLECTANCE)
    return np.asarray((nir - red) / (nir + red))
