"""The whole job: read the labelled pixels, validate and train the forests, and classify and count every window."""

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
from marigraph.wetlands.composite import CompositePeriod, Mosaic
from marigraph.wetlands.forest import TREES, Forest
from marigraph.wetlands.grid import PixelBox
from marigraph.wetlands.labels import wetland_classes
from marigraph.wetlands.reference import ReferenceMap
from marigraph.wetlands.results import Wetlands
from marigraph.wetlands.training import Training
from marigraph.wetlands.windows import WindowClassifier, WindowResult, subsample, subsampled_slices
from marigraph.wetlands.workers import Mapper, Progress, core_count, parallel_mapper
from marigraph_core.errors import InputError, MarigraphError

MAX_LISTED_PERIODS = 10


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
    """Classify each period of a mosaic, and measure the change.

    Args:
        mosaic: The scenes and their periods.
        training: The labels, from `read_training`.
        output: A folder for the maps. Without it, none is written.
        training_period: The period in which the labels were true. One forest learns from it, and maps all periods.
            With "all", each period trains its own forest.
        wetland: The classes that are wetland. By default their names decide.
        reference: Another map to compare with, as a GeoTIFF or polygons.
        reference_classes: The classes of `reference` that are wetland.
        block_size: The side of a validation block, in metres. At 0, each polygon is a block.
        trees: The number of trees in each forest.
        seed: Of the random draws.
        scheduler: The address of a Dask scheduler, to use its cluster.
        jobs: Otherwise, the number of threads. The default is one for each core.
        progress: Is called with the number of steps just done, and the total so far.

    Raises:
        InputError: If the labels are too few or have no period, or no scene shows any ground.
        MarigraphError: If a map cannot be written.
    """
    wetland = wetland_classes(training.classes, wetland)
    if reference and not wetland:
        raise InputError("A reference map is compared with the wetland: say which class that is, with `wetland`.")
    reference_map = ReferenceMap(Path(reference), mosaic.grid, reference_classes) if reference else None
    training_periods = _training_periods(mosaic, training, training_period)
    folder = _make_folder(output) if output else None
    legend = geotiff.legend(training.classes, wetland)

    with parallel_mapper(scheduler, jobs, progress) as mapper:
        samples = {period.name: _sample(mosaic, period, training, mapper) for period in training_periods}
        samples = samples or {"table": training}
        accuracy = {
            name: assess(sample, wetland=wetland, block_size=block_size, trees=trees, seed=seed, mapper=mapper)
            for name, sample in samples.items()
        }
        forests = list(mapper(partial(_grow, trees, seed), list(samples.values())))
        if len(forests) == 1:
            forests *= len(mosaic.periods)
        label_agreement = {
            period.name: _label_agreement(forest, _sample(mosaic, period, training, mapper))
            for period, forest in zip(mosaic.periods, forests, strict=True)
            if training_periods and period not in training_periods
        }
        classifier = WindowClassifier(mosaic, forests, np.isin(training.classes, wetland), reference_map)
        files = _map_files(folder, classifier, legend) if folder else {}
        whole = _classify_windows(classifier, files, _windows(mosaic, scheduler, jobs), mapper)
    notes = [note for sample in samples.values() for note in sample.notes]
    return Wetlands(
        classifier=classifier,
        totals=whole.totals,
        legend=legend,
        accuracy=accuracy,
        carried=label_agreement,
        files=list(files),
        previews=whole.maps,
        colours=whole.colours,
        training_path=training.path,
        training_notes=notes + _transfer_warnings(mosaic, training_periods),
    )


def write_composites(
    mosaic: Mosaic,
    output: str | PathLike[str],
    *,
    scheduler: str | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> list[Path]:
    """Write each period's median as a GeoTIFF of six bands in the folder `output`, and return the paths.

    The other arguments are those of `map_wetlands`.
    """
    paths = [_make_folder(output) / f"composite_{period.name}.tif" for period in mosaic.periods]
    boxes = _windows(mosaic, scheduler, jobs)
    with parallel_mapper(scheduler, jobs, progress) as mapper, ExitStack() as files:
        for period, path in zip(mosaic.periods, paths, strict=True):
            write = files.enter_context(geotiff.reflectance_writer(path, mosaic.grid))
            for box, counts in zip(boxes, mapper(partial(_composite, mosaic, period), boxes), strict=True):
                write(box, counts)
    return paths


def _windows(mosaic: Mosaic, scheduler: str | None, jobs: int | None) -> list[PixelBox]:
    return mosaic.windows(1 if scheduler else core_count(jobs))


def _map_files(folder: Path, classifier: WindowClassifier, legend: geotiff.Legend) -> dict[Path, geotiff.Legend]:
    names = [period.name for period in classifier.mosaic.periods]
    files = {folder / f"classes_{name}.tif": legend for name in names}
    if classifier.maps_change:
        files[folder / f"change_{names[0]}_{names[-1]}.tif"] = geotiff.CHANGE_LEGEND
    return files


def _classify_windows(
    classifier: WindowClassifier, files: dict[Path, geotiff.Legend], boxes: list[PixelBox], mapper: Mapper
) -> WindowResult:
    """Write the maps. Return the totals of the whole grid, with subsampled maps for the report."""
    grid = classifier.mosaic.grid
    periods = len(classifier.mosaic.periods)
    stride = classifier.preview_stride
    preview_shape = grid.cut(grid.whole, stride).shape
    previews = np.empty((periods + classifier.maps_change, *preview_shape), np.uint8)
    colours = np.empty((periods, 3, *preview_shape), np.float32)
    totals = None
    with ExitStack() as stack:
        writers = [stack.enter_context(geotiff.class_writer(path, grid, legend)) for path, legend in files.items()]
        for box, result in zip(boxes, mapper(classifier, boxes), strict=True):
            for write, image in zip(writers, result.maps, strict=False):
                write(box, image)
            rows, columns = subsampled_slices(box, stride)
            previews[..., rows, columns] = subsample(result.maps, box, stride)
            colours[..., rows, columns] = result.colours
            totals = totals + result.totals if totals else result.totals
        if not totals or not totals.areas[:, :-1].any():
            raise InputError("No scene shows any ground there: add scenes with less cloud, or check `area`.")
    return WindowResult(previews, colours, totals)


def _training_periods(mosaic: Mosaic, training: Training, given: str | int | None) -> list[CompositePeriod]:
    """Return the periods whose reflectance is learned from. There are none if the labels have their own."""
    if training.reflectance is not None:
        return []
    if str(given).lower() == "all" or (given is None and len(mosaic.periods) == 1):
        return mosaic.periods
    if given is not None:
        period = CompositePeriod.parse(given)
        if mosaic.scenes_in(period):
            return [period]
    names = listed([period.name for period in mosaic.periods[:MAX_LISTED_PERIODS]], "or")
    raise InputError(
        f"Say when the labels in {training.path} were true: `training_period` {names}; "
        "or all, if they mark only ground that never changed."
    )


def _sample(mosaic: Mosaic, period: CompositePeriod, training: Training, mapper: Mapper) -> Training:
    """Return the labelled pixels that a period shows, with their reflectance in it."""
    assert training.places is not None
    reflectance = mosaic.median_at(period, training.places, mapper)
    hidden = np.isnan(reflectance[0])
    return replace(training, reflectance=reflectance).without(hidden, f"which {period.name} does not show")


def _label_agreement(forest: Forest, sample: Training) -> float:
    assert sample.reflectance is not None
    if not len(sample.labels):
        return np.nan
    return float(np.mean(forest.classify(sample.reflectance) == sample.labels))


def _transfer_warnings(mosaic: Mosaic, training_periods: list[CompositePeriod]) -> list[str]:
    """Warn where a forest is used on other kinds of scenes than it was validated on."""
    if not training_periods:
        return [
            "The accuracy is of the table alone: it holds for the maps only if the table came from scenes like these."
        ]
    known = {scene.sensor for period in training_periods for scene in mosaic.scenes_in(period)}
    return [
        f"The classifier learned from {training_periods[0].name}, and {period.name} has another sensor, so some of "
        "its change is the sensor's: label ground that never changed, and give `training_period=all`."
        for period in mosaic.periods
        if any(scene.sensor not in known for scene in mosaic.scenes_in(period))
    ]


def _grow(trees: int, seed: int, training: Training) -> Forest:
    assert training.reflectance is not None
    return Forest.grow(training.reflectance, training.labels, trees, seed)


def _composite(mosaic: Mosaic, period: CompositePeriod, box: PixelBox) -> Any:
    return geotiff.to_counts(mosaic.median(period, box)).reshape(-1, box.height, box.width)


def _make_folder(output: str | PathLike[str]) -> Path:
    try:
        Path(output).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MarigraphError(f"Cannot make the folder {output} ({error.strerror}): choose another place.") from error
    return Path(output)
