"""The whole job: read the labels' pixels, test and grow the forests, then classify and count every window."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from marigraph.text import listed
from marigraph.wetlands import geotiff
from marigraph.wetlands.accuracy import assess
from marigraph.wetlands.composite import Mosaic, Period
from marigraph.wetlands.forest import TREES, Forest
from marigraph.wetlands.grid import Box
from marigraph.wetlands.labels import wetland_classes
from marigraph.wetlands.reference import Reference
from marigraph.wetlands.results import Wetlands
from marigraph.wetlands.training import Training
from marigraph.wetlands.windows import Job, thin, thinned_place
from marigraph.wetlands.work import Progress, Run, cores, sharing
from marigraph_core.errors import InputError, MarigraphError


def map_wetlands(
    mosaic: Mosaic,
    training: Training,
    output: str | PathLike[str] | None = None,
    *,
    training_period: str | int | None = None,
    wetland: Sequence[str] = (),
    reference: str | PathLike[str] | None = None,
    reference_classes: Sequence[str] = (),
    block_size: float | None = None,
    trees: int = TREES,
    seed: int = 0,
    scheduler: str | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Wetlands:
    """Classify each period, and write its map in the folder `output`, if there is one.

    `training_period` is when the labels were true: one forest then learns from that period, and maps them all.
    If it is "all", each period grows its own.
    """
    wetland = wetland_classes(training.classes, wetland)
    if reference and not wetland:
        raise InputError("A reference map is compared with the wetland: say which class that is, with --wetland.")
    compared = Reference(Path(reference), mosaic.grid, reference_classes) if reference else None
    periods = _training_periods(mosaic, training, training_period)
    folder = _folder(output) if output else None

    with sharing(scheduler, jobs, progress) as run:
        lessons = {each.name: _seen_in(mosaic, each, training, run) for each in periods} or {"table": training}
        accuracy = {
            name: assess(lesson, wetland=wetland, block_size=block_size, trees=trees, seed=seed, run=run)
            for name, lesson in lessons.items()
        }
        forests = list(run(partial(_grow, trees, seed), list(lessons.values())))
        forests *= len(mosaic.periods) // len(forests)
        carried = {
            period.name: _agreement(forest, _seen_in(mosaic, period, training, run))
            for period, forest in zip(mosaic.periods, forests, strict=True)
            if periods and period not in periods
        }
        job = Job(mosaic, forests, np.isin(training.classes, wetland), compared)
        legend = geotiff.legend(training.classes, wetland)
        legends = {f"classes_{period.name}.tif": legend for period in mosaic.periods}
        if job.maps_change:
            legends[f"change_{mosaic.periods[0].name}_{mosaic.periods[-1].name}.tif"] = geotiff.CHANGE_LEGEND
        files = {folder / name: entries for name, entries in legends.items() if folder}
        tally, previews, colours = _sweep(job, files, mosaic.windows(1 if scheduler else cores(jobs)), run)
    notes = [*(note for lesson in lessons.values() for note in lesson.notes), *_cautions(mosaic, periods)]
    return Wetlands(job, tally, legend, accuracy, carried, list(files), previews, colours, notes)


def write_composites(
    mosaic: Mosaic,
    output: str | PathLike[str],
    *,
    scheduler: str | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Path]:
    """Each period's median as a GeoTIFF of six bands, to draw training polygons on."""
    paths = [_folder(output) / f"composite_{period.name}.tif" for period in mosaic.periods]
    boxes = mosaic.windows(1 if scheduler else cores(jobs))
    with sharing(scheduler, jobs, progress) as run, ExitStack() as files:
        for period, path in zip(mosaic.periods, paths, strict=True):
            write = files.enter_context(geotiff.reflectance_image(path, mosaic.grid))
            for box, counts in zip(boxes, run(partial(_composite, mosaic, period), boxes), strict=True):
                write(box, counts)
    return paths


def _sweep(job: Job, files: dict[Path, list[geotiff.Entry]], boxes: list[Box], run: Run) -> tuple[Any, Any, Any]:
    """Write the maps, and gather the sums and the small pictures."""
    grid, periods = job.mosaic.grid, job.mosaic.periods
    small = grid.cut(grid.whole, job.stride).shape
    previews = np.empty((len(periods) + job.maps_change, *small), np.uint8)
    colours, tally = np.empty((len(periods), 3, *small), np.float32), None
    with ExitStack() as stack:
        writers = [stack.enter_context(geotiff.class_map(path, grid, entries)) for path, entries in files.items()]
        for box, piece in zip(boxes, run(job, boxes), strict=True):
            for write, image in zip(writers, piece.maps, strict=False):
                write(box, image)
            previews[..., *thinned_place(box, job.stride)] = thin(piece.maps, box, job.stride)
            colours[..., *thinned_place(box, job.stride)] = piece.colours
            tally = tally + piece.tally if tally else piece.tally
        if not tally or not tally.areas[:, :-1].any():
            raise InputError("No scene shows any ground there: add scenes with less cloud, or check --area.")
    return tally, previews, colours


def _training_periods(mosaic: Mosaic, training: Training, given: str | int | None) -> list[Period]:
    if training.reflectance is not None:
        return []
    if str(given).lower() == "all" or (given is None and len(mosaic.periods) == 1):
        return mosaic.periods
    if given is not None and any(map((period := Period.parse(given)).holds, mosaic.scenes)):
        return [period]
    names = listed([period.name for period in mosaic.periods[:10]], "or")
    raise InputError(
        f"Say when the labels in {training.path} were true: --training-period {names}; "
        "or all, if they mark only ground that never changed."
    )


def _seen_in(mosaic: Mosaic, period: Period, training: Training, run: Run) -> Training:
    assert training.places is not None
    reflectance = mosaic.at(period, training.places, run) if training.places.size else np.empty((6, 0), np.float32)
    hidden = np.isnan(reflectance[0])
    return replace(training, reflectance=reflectance).without(hidden, f"which {period.name} does not show")


def _agreement(forest: Forest, seen: Training) -> float:
    assert seen.reflectance is not None
    return float(np.mean(forest.classify(seen.reflectance) == seen.labels)) if len(seen.labels) else np.nan


def _cautions(mosaic: Mosaic, taught: list[Period]) -> list[str]:
    """Where a forest is used on more than it was tested on."""
    if not taught:
        return [
            "The accuracy is of the table alone: it holds for the maps only if the table came from scenes like these."
        ]
    known = {scene.sensor for scene in mosaic.scenes if any(period.holds(scene) for period in taught)}
    return [
        f"The forest learned from {taught[0].name}, and {period.name} has another sensor, so some of its change is "
        "the sensor's: label ground that never changed, and give --training-period all."
        for period in mosaic.periods
        if {scene.sensor for scene in mosaic.scenes if period.holds(scene)} - known
    ]


def _grow(trees: int, seed: int, training: Training) -> Forest:
    assert training.reflectance is not None
    return Forest.grow(training.reflectance, training.labels, trees, seed)


def _composite(mosaic: Mosaic, period: Period, box: Box) -> Any:
    return geotiff.counts(mosaic.median(period, box)).reshape(-1, *mosaic.grid.cut(box).shape)


def _folder(output: str | PathLike[str]) -> Path:
    try:
        Path(output).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MarigraphError(f"Cannot make the folder {output} ({error.strerror}): choose another place.") from error
    return Path(output)
