"""Finding the scenes in folders: USGS's own, plain multi-band GeoTIFFs, and GeoTIFFs of one band each."""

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
from marigraph.wetlands.bands import BANDS, COLLECTION_1, Hints, find_bands, plain
from marigraph.wetlands.grid import RASTER_SUFFIXES, Grid, glimpse, opened
from marigraph.wetlands.scene import MASKS, Band, Mask, Scene
from marigraph_core.errors import InputError

MOST_SCENES = 2000
_BAND_IN_NAME = re.compile(
    rf"(?<![a-z\d])((?:sr_)?b(?:and)?_?\d\d?|{'|'.join([*BANDS, 'nir08', 'swir16', 'swir22', *MASKS])})(?![a-z\d])",
    re.IGNORECASE,
)
_SENSORS = {
    "tm": r"\bL[TE]0?[457]|landsat.?0?[457]\b",
    "oli": r"\bL[CO]0?[89]|landsat.?0?[89]\b",
    "msi": r"\bS(en(tinel)?)?.?2[ABC]?\b",
}
_YEAR = r"(?<!\d)(19[7-9]\d|20\d\d)"


class _Layer(NamedTuple):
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
    """The scenes in these files and folders, oldest first. The options serve plain GeoTIFFs that leave them unsaid."""
    hints = Hints(bands, sensor, scale, offset)
    given = [Path(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]
    usgs: dict[tuple[Path, str], dict[str, Path]] = defaultdict(dict)
    loose: dict[Path, list[_Layer]] = defaultdict(list)
    stacks: list[tuple[Path, list[_Layer]]] = []
    for path in _files(given):
        if match := landsat.FILE.fullmatch(path.stem):
            usgs[path.parent, match[1].upper()][match[2].lower()] = path
        elif len(layers := _layers(path)) > 1:
            stacks.append((path, layers))
        elif named := list(_BAND_IN_NAME.finditer(path.stem)):
            rest = path.stem[: named[-1].start()] + path.stem[named[-1].end() + 1 :]
            loose[path.parent / (rest.strip("_-. ") or "bands")].append(layers[0]._replace(name=named[-1][1]))
    if len(usgs) + len(loose) + len(stacks) > MOST_SCENES:
        raise InputError(f"There are over {MOST_SCENES:,} scenes: give fewer folders.")

    found = [
        landsat.usgs_scene(name, _day(folder / name), str(_sensor(name)), files)
        for (folder, name), files in usgs.items()
    ]
    found += [_plain_scene(path, layers, hints) for path, layers in [*stacks, *loose.items()]]
    if not found:
        raise InputError(
            f"There are no scenes in {', '.join(map(str, given))}: give folders of unpacked GeoTIFF files."
        )
    # A second copy of a scene would count twice in a median.
    distinct = {(scene.name, scene.day, scene.grid.transform): scene for scene in found}
    return sorted(distinct.values(), key=lambda scene: (scene.day, scene.name))


def _files(given: list[Path]) -> list[Path]:
    """With whole paths, which a cluster's workers can follow."""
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
        files.update([each for each in tiffs if not _is_ours(each)] or tiffs)
        for archive in (each for each in inside if each.name.lower().endswith((".tar", ".tar.gz"))):
            name = re.match(landsat.IDENTIFIER, archive.name)
            if name and not any(each.name.startswith(name[0]) for each in tiffs):
                raise InputError(f"{archive} is still packed: unpack it with tar -xf, or move it away.")
    return sorted(files)


def _is_ours(path: Path) -> bool:
    if not path.name.startswith(("composite_", "classes_", "change_")):
        return False
    with opened(path) as file:
        return "MARIGRAPH" in file.tags()


def _layers(path: Path) -> list[_Layer]:
    Grid.of(path)
    with opened(path) as file:
        described = zip(file.indexes, file.descriptions, file.scales, file.offsets, file.nodatavals, strict=True)
        return [_Layer(path, at, name or "", (scale, offset), fill) for at, name, scale, offset, fill in described]


def _plain_scene(path: Path, layers: list[_Layer], hints: Hints) -> Scene:
    is_stack = layers[0].path == path
    names = [layer.name for layer in layers]
    if is_stack and hints.bands:
        if len(names := list(hints.bands)) != len(layers):
            raise InputError(
                f"{path} has {len(layers)} bands, and --bands names {len(names)}: write - for each to skip."
            )
    elif len(names) == len(BANDS) and all(name in ("", f"Band {at}") for at, name in enumerate(names, 1)):
        names = list(BANDS)
    elif names[0] == "Band 1":  # what GDAL calls a band with no name
        names = [""] * len(names)
    found = find_bands(path, names, hints.sensor or _sensor(path.name) or _sensor(path.parent.name))
    if not found:
        cure = f"name them in order, as in --bands {','.join(BANDS)},-,qa_pixel" if is_stack else "add those it lacks"
        raise InputError(f"Cannot find blue, green, red, nir, swir1 and swir2 among the bands of {path}: {cure}.")
    chosen, sensor = [layers[at] for at in found[0]], found[1]

    scalings = [layer.scaling for layer in chosen]
    if scalings[0] == (1, 0):
        values = glimpse(chosen[3].path, chosen[3].number)
        is_usgs = re.match(landsat.IDENTIFIER, path.name) and values.dtype == np.int16 and hints.scale is None
        scalings = [COLLECTION_1 if is_usgs else hints.scaling(path, names, values)] * len(chosen)
    bands = tuple(
        Band(each.path, each.number, *scaling, each.fill) for each, scaling in zip(chosen, scalings, strict=True)
    )
    product = f"GeoTIFF, × {bands[0].scale:.3g}" + (f" {bands[0].offset:+g}" if bands[0].offset else "")
    name = path.stem if is_stack else path.name
    return Scene(name, _day(path), sensor, product, Grid.of(chosen[0].path), bands, _mask(layers, names))


def _mask(layers: list[_Layer], names: list[str]) -> Mask | None:
    kinds = {plain(kind): kind for kind in MASKS} | {"cfmask": "fmask"}
    for layer, name in zip(layers, names, strict=True):
        if plain(name) in kinds:
            return Mask(layer.path, layer.number, kinds[plain(name)])
    last = layers[-1]
    # Stacks made for time series often end in an Fmask with no name. Its codes give it away.
    if (
        names[-1] in ("", f"Band {last.number}")
        and np.isin(glimpse(last.path, last.number), [0, 1, 2, 3, 4, 255]).all()
    ):
        return Mask(last.path, last.number, "fmask")
    return None


def _sensor(name: str) -> str | None:
    spaced = name.replace("_", " ")
    return next((sensor for sensor, pattern in _SENSORS.items() if re.search(pattern, spaced, re.IGNORECASE)), None)


def _day(path: Path) -> date:
    """From the file's name, or else its folder's. Years alone, as a composite has, stand for their middle."""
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
