"""Finding the scenes in folders: USGS's products, multi-band GeoTIFFs, and GeoTIFFs of one band each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, timedelta
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from marigraph.wetlands import landsat
from marigraph.wetlands.bands import BANDS, COLLECTION_1, NIR, BandOptions, find_bands, normalise_name
from marigraph.wetlands.grid import RASTER_SUFFIXES, RasterGrid, open_geotiff, sample_band
from marigraph.wetlands.scene import FMASK_CODES, MASK_KINDS, QualityMask, Scene, SceneBand
from marigraph_core.errors import InputError

MAX_SCENES = 2000
_BAND_WORDS = "|".join([*BANDS, "nir08", "swir16", "swir22", *MASK_KINDS])
_BAND_IN_NAME = re.compile(rf"(?<![a-z\d])((?:sr_)?b(?:and)?_?\d\d?|{_BAND_WORDS})(?![a-z\d])", re.IGNORECASE)
_SENSORS = {
    "tm": r"\bL[TE]0?[457]|landsat.?0?[457]\b",
    "oli": r"\bL[CO]0?[89]|landsat.?0?[89]\b",
    "msi": r"\bS(en(tinel)?)?.?2[ABC]?\b",
}
_YEAR = r"(?<!\d)(19[7-9]\d|20\d\d)"


class _Layer(NamedTuple):
    """One band of one file."""

    path: Path
    number: int
    name: str
    scaling: tuple[float, float]
    fill: float | None


def find_scenes(
    paths: str | PathLike[str] | Iterable[str | PathLike[str]],
    *,
    bands: Sequence[str] | None = None,
    sensor: str | None = None,
    scale: float | None = None,
    offset: float = 0.0,
) -> list[Scene]:
    """Return the scenes in files and folders, oldest first.

    The USGS's scenes are scaled as their collection or their MTL file says. Their quality band masks fill, cloud and
    shadow. A plain GeoTIFF holds all the bands or one of them, and its date is in its name or its folder's. Its bands
    may be named, or numbered as Landsat's or Sentinel-2's are. It is masked by its no-data value, a border of zeros,
    and a band named `qa_pixel`, `pixel_qa`, `bqa` or `fmask`.

    Args:
        paths: GeoTIFF files, or folders, which are searched to any depth.
        bands: The names of a multi-band file's bands, in order, if it does not state them. "-" skips a band.
        sensor: "tm", "oli" or "msi", if the band numbers could be those of several sensors.
        scale: Reflectance is value × scale + offset, for files that do not state it.
        offset: See `scale`.

    Raises:
        InputError: If there is no scene, or a scene lacks a band, a date or a scale.
    """
    options = BandOptions(bands, sensor, scale, offset)
    if isinstance(paths, str | PathLike):
        paths = [paths]
    given = [Path(path) for path in paths]
    usgs: dict[tuple[Path, str], dict[str, Path]] = defaultdict(dict)
    single_bands: dict[Path, list[_Layer]] = defaultdict(list)
    stacks: list[tuple[Path, list[_Layer]]] = []
    for path in _find_files(given):
        if match := landsat.FILE.fullmatch(path.stem):
            usgs[path.parent, match[1].upper()][match[2].lower()] = path
            continue
        layers = _layers(path)
        band_names = list(_BAND_IN_NAME.finditer(path.stem))
        if len(layers) > 1:
            stacks.append((path, layers))
        elif band_names:
            band = band_names[-1]
            scene_name = (path.stem[: band.start()] + path.stem[band.end() + 1 :]).strip("_-. ")
            single_bands[path.parent / (scene_name or "bands")].append(layers[0]._replace(name=band[1]))
    if len(usgs) + len(single_bands) + len(stacks) > MAX_SCENES:
        raise InputError(f"There are over {MAX_SCENES:,} scenes: give fewer folders.")

    scenes = [
        landsat.usgs_scene(name, _day(folder / name), str(_sensor(name)), files)
        for (folder, name), files in usgs.items()
    ]
    scenes += [_plain_scene(path, layers, options) for path, layers in [*stacks, *single_bands.items()]]
    if not scenes:
        names = ", ".join(map(str, given))
        raise InputError(f"There are no scenes in {names}: give folders of unpacked GeoTIFF files.")
    # A second copy of a scene would count twice in a median.
    distinct = {(scene.name, scene.day, scene.grid.transform): scene for scene in scenes}
    return sorted(distinct.values(), key=lambda scene: (scene.day, scene.name))


def _find_files(given: list[Path]) -> list[Path]:
    """The paths are absolute, so that a cluster's workers can open them."""
    files: set[Path] = set()
    for path in given:
        if not path.exists():
            raise InputError(f"{path} does not exist: check its name.")
        if not path.is_dir():
            files.add(path.absolute())
            continue
        inside = [each for each in path.absolute().rglob("*") if not each.name.startswith(".")]
        tiffs = [each for each in inside if each.suffix.lower() in RASTER_SUFFIXES and each.is_file()]
        # Our own results may lie among the scenes that they were made from.
        files.update([each for each in tiffs if not _is_our_output(each)] or tiffs)
        for archive in (each for each in inside if each.name.lower().endswith((".tar", ".tar.gz"))):
            name = re.match(landsat.IDENTIFIER, archive.name)
            if name and not any(each.name.startswith(name[0]) for each in tiffs):
                raise InputError(f"{archive} is still packed: unpack it with tar -xf, or move it away.")
    return sorted(files)


def _is_our_output(path: Path) -> bool:
    if not path.name.startswith(("composite_", "classes_", "change_")):
        return False
    with open_geotiff(path) as file:
        return "MARIGRAPH" in file.tags()


def _layers(path: Path) -> list[_Layer]:
    RasterGrid.of(path)  # This refuses a file that has no place on Earth.
    with open_geotiff(path) as file:
        bands = zip(file.indexes, file.descriptions, file.scales, file.offsets, file.nodatavals, strict=True)
        return [_Layer(path, number, name or "", (scale, offset), fill) for number, name, scale, offset, fill in bands]


def _plain_scene(path: Path, layers: list[_Layer], options: BandOptions) -> Scene:
    is_stack = layers[0].path == path
    names = _band_names(path, layers, options.bands if is_stack else None)
    found = find_bands(path, names, options.sensor or _sensor(path.name) or _sensor(path.parent.name))
    if not found:
        cure = f"name them in order with `bands`: {','.join(BANDS)},-,qa_pixel" if is_stack else "add those it lacks"
        raise InputError(f"Cannot find blue, green, red, nir, swir1 and swir2 among the bands of {path}: {cure}.")
    positions, sensor = found
    chosen = [layers[position] for position in positions]

    if chosen[0].scaling == (1, 0):
        values = sample_band(chosen[NIR].path, chosen[NIR].number)
        is_usgs = re.match(landsat.IDENTIFIER, path.name) and values.dtype == np.int16 and options.scale is None
        scaling = COLLECTION_1 if is_usgs else options.scaling(path, names, values)
        chosen = [layer._replace(scaling=scaling) for layer in chosen]
    bands = tuple(SceneBand(layer.path, layer.number, *layer.scaling, layer.fill) for layer in chosen)
    product = f"GeoTIFF, × {bands[0].scale:.3g}"
    if bands[0].offset:
        product += f" {bands[0].offset:+g}"
    name = path.stem if is_stack else path.name
    return Scene(name, _day(path), sensor, product, RasterGrid.of(chosen[0].path), bands, _mask(layers, names))


def _band_names(path: Path, layers: list[_Layer], given: Sequence[str] | None) -> list[str]:
    if given:
        if len(given) != len(layers):
            raise InputError(f"{path} has {len(layers)} bands, and `bands` names {len(given)}: write - to skip one.")
        return list(given)
    names = [layer.name for layer in layers]
    # GDAL calls a band that has no name "Band 1", "Band 2" and so on.
    if len(names) == len(BANDS) and all(name in ("", f"Band {number}") for number, name in enumerate(names, 1)):
        return list(BANDS)
    return [""] * len(names) if names[0] == "Band 1" else names


def _mask(layers: list[_Layer], names: list[str]) -> QualityMask | None:
    kinds = {normalise_name(kind): kind for kind in MASK_KINDS} | {"cfmask": "fmask"}
    for layer, name in zip(layers, names, strict=True):
        if normalise_name(name) in kinds:
            return QualityMask(layer.path, layer.number, kinds[normalise_name(name)])
    # A stack made for a time series often ends in an Fmask with no name, which is recognised by its codes.
    last = layers[-1]
    if names[-1] in ("", f"Band {last.number}") and np.isin(sample_band(last.path, last.number), FMASK_CODES).all():
        return QualityMask(last.path, last.number, "fmask")
    return None


def _sensor(name: str) -> str | None:
    spaced = name.replace("_", " ")
    return next((sensor for sensor, pattern in _SENSORS.items() if re.search(pattern, spaced, re.IGNORECASE)), None)


def _day(path: Path) -> date:
    """Read the date in the name of the file, or else of its folder. A range of years counts as its middle."""
    for name in (path.name, path.parent.name):
        if match := re.match(r"(?i)L[COTE][45789]\d{6}([12]\d{3})([0-3]\d\d)", name):
            return date(int(match[1]), 1, 1) + timedelta(int(match[2]) - 1)
        for match in re.finditer(_YEAR + r"([-_.]?)(\d\d)\2(\d\d)(?!\d)", name):
            with suppress(ValueError):
                return date(int(match[1]), int(match[3]), int(match[4]))
    for name in (path.name, path.parent.name):
        if years := [int(year) for year in re.findall(_YEAR + r"(?!\d)", name)]:
            return date((min(years) + max(years)) // 2, 7, 1)
    raise InputError(f"{path} has no date: put one in its name, such as 2020-01-27 or 2020.")
