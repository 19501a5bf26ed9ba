"""Scenes as USGS delivers them: a file to a band, a quality band, and an MTL file of metadata."""

import math
import re
from datetime import date
from pathlib import Path

from marigraph.wetlands.bands import BAND_NUMBERS, COLLECTION_1, COLLECTION_1_FILL, COLLECTION_2
from marigraph.wetlands.grid import RasterGrid
from marigraph.wetlands.scene import MASK_KINDS, QualityMask, Scene, SceneBand
from marigraph_core.errors import InputError

# A product's identifier, or the scene identifier that came before the Collections.
IDENTIFIER = r"L[COTE]0[45789]_L[12][A-Z]{2}_\d{6}_\d{8}_\d{8}_0\d_\w\w|L[COTE][45789]\d{13}[A-Z]{3}\d\d"
FILE = re.compile(
    rf"({IDENTIFIER})_((?:sr|st|qa|toa|bt|pixel|radsat)_\w+|b\d\w*|bqa|c?fmask\w*|[sv][az]a)", re.IGNORECASE
)
TOP_OF_ATMOSPHERE = "Level 1, top of atmosphere"
MAX_MTL_BYTES = 10**6


def usgs_scene(name: str, day: date, sensor: str, files: dict[str, Path]) -> Scene:
    """Return the scene of `files`, whose keys are the ends of their names in lower case, such as "sr_b4"."""
    folder = next(iter(files.values())).parent
    numbers = BAND_NUMBERS[sensor]
    prefix = next((each for each in ("sr_b", "sr_band") if any(f"{each}{n}" in files for n in numbers)), "b")
    if missing := [f"{prefix}{number}".upper() for number in numbers if f"{prefix}{number}" not in files]:
        raise InputError(f"The scene {name} in {folder} lacks {', '.join(missing)}: download that too.")
    kind = next((kind for kind in MASK_KINDS if kind in files), None)
    quality = files[kind] if kind else files.get("cfmask")
    if not quality:
        raise InputError(f"The scene {name} in {folder} lacks QA_PIXEL or pixel_qa, to mask clouds: download that too.")

    paths = [files[f"{prefix}{number}"] for number in numbers]
    fill = 0
    if prefix == "b":
        product = TOP_OF_ATMOSPHERE
        scalings = _level_1_scalings(name, folder, numbers)
    elif prefix == "sr_b":
        product = "Collection 2, surface"
        scalings = [COLLECTION_2] * len(paths)
    else:
        product = "Collection 1, surface"
        scalings = [COLLECTION_1] * len(paths)
        fill = COLLECTION_1_FILL
    bands = tuple(SceneBand(path, 1, *scaling, fill) for path, scaling in zip(paths, scalings, strict=True))
    return Scene(name, day, sensor, product, RasterGrid.of(paths[0]), bands, QualityMask(quality, 1, kind or "fmask"))


def _level_1_scalings(name: str, folder: Path, numbers: tuple[int, ...]) -> list[tuple[float, float]]:
    """Counts become reflectance by each band's own gain, and the height of the sun."""
    try:
        path = next(path for path in folder.iterdir() if path.name.upper() == f"{name}_MTL.TXT")
        with path.open(encoding="ascii", errors="replace") as file:
            stated = dict(re.findall(r"(\w+) = (\S+)", file.read(MAX_MTL_BYTES)))
        sun_sine = math.sin(math.radians(float(stated["SUN_ELEVATION"])))
        gains = [[float(stated[f"REFLECTANCE_{part}_BAND_{number}"]) for part in ("MULT", "ADD")] for number in numbers]
    except (StopIteration, KeyError, ValueError):
        raise InputError(
            f"{name} in {folder} holds Level-1 counts, with no MTL.txt that scales them: download the Level-2 product."
        ) from None
    if not sun_sine > 0:
        raise InputError(f"{name} in {folder} was taken at night: leave it out.")
    return [(scale / sun_sine, offset / sun_sine) for scale, offset in gains]
