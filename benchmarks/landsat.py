"""Wetland mapping beside scikit-learn's `predict`, on made-up scenes; and its accuracy on real labels.

python benchmarks/landsat.py              scenes of 780 and 2,467 pixels a side: ten times the area
python benchmarks/landsat.py --full       a whole scene of 7,800, which needs 2.5 GB of disk
python benchmarks/landsat.py --accuracy   the labels in $MARIGRAPH_DATA/landsat
"""

import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from timing import Cost, row, time_call, time_command

# isort: split
import wetlands_support as simulated

DAYS = ("2022-03-10", "2022-06-14", "2022-09-18")
PEER_PIXELS = 1_500_000  # scikit-learn is timed on this many, and its time scaled to all
USGS_LAYOUT = {"tiled": True, "compress": "deflate", "predictor": 2, "zlevel": 1}


def make_scenes(folder, side):
    """Patches of four covers that blend and overlap, so that the trees disagree as they do on real ground."""
    from scipy import ndimage

    random = np.random.default_rng(side)

    def field(scale):
        knots = random.standard_normal((side // scale + 2,) * 2, np.float32)
        return ndimage.zoom(knots, 4, order=1).repeat(scale // 4, 0).repeat(scale // 4, 1)[:side, :side]

    def speckle(size):
        return 1 + size * random.standard_normal((side, side), np.float32)

    blend = np.clip(1.5 + 1.6 * field(64) + 0.25 * field(8), 0, 3)
    lower = np.minimum(blend, 2).astype(np.uint8)
    share = np.clip(2.5 * (blend - lower) - 0.75, 0, 1)
    light = speckle(0.12)
    for day in DAYS:
        quality = np.where(field(128) > 0.8, np.uint16(simulated.CLOUD[2]), np.uint16(simulated.CLEAR[2]))
        bands = (
            np.abs((each[lower] * (1 - share) + each[lower + 1] * share) * light * speckle(0.15))
            for each in simulated.SPECTRA.T
        )
        simulated.write_scene(folder / "scenes", day.replace("-", ""), bands, quality, **USGS_LAYOUT)
    corners = random.integers(0, side - 3, (170, 2)).tolist()
    plots = [(top, left, top + 3, left + 3, simulated.COVERS[round(blend[top + 1, left + 1])]) for top, left in corners]
    simulated.write_boxes(folder / "plots.geojson", plots)


def beside_scikit_learn(folder):
    """The same forest on the same pixels, which scikit-learn is handed ready in memory."""
    import rasterio
    from sklearn.ensemble import RandomForestClassifier

    from marigraph.wetlands import Forest, Mosaic, find_scenes, read_training
    from marigraph.wetlands.bands import features

    mosaic = Mosaic(find_scenes(folder / "scenes"))
    training = read_training(folder / "plots.geojson", mosaic.grid)
    known = mosaic.median_at(mosaic.periods[0], training.places, map)
    seen = np.isfinite(known[0])
    model = RandomForestClassifier(200, max_features=5, random_state=0)
    known = known[:, seen]
    labels = training.labels[seen]
    Forest.grow(known, labels, 1)  # This loads the compiled code.
    peer_fit = time_call(lambda: model.fit(features(known).T, labels))
    row(f"`Forest.grow`, {len(labels):,} pixels", time_call(lambda: Forest.grow(known, labels)), "`fit`", peer_fit)
    sys.stdout.flush()
    forest = Forest.grow(known, labels)

    boxes = mosaic.grid.windows(256, 256)
    boxes = boxes[:: max(1, len(boxes) * 256**2 // PEER_PIXELS)]
    pixels = np.hstack([mosaic.median(mosaic.periods[0], box) for box in boxes])
    with rasterio.open(folder / "maps/classes_2022.tif") as file:
        classes = file.read(1)
    seen = np.isfinite(pixels[0])
    mapped = np.concatenate([classes[box.slices].ravel() for box in boxes])[seen] - 1
    pixels = pixels[:, seen]
    predicted = []
    table = np.ascontiguousarray(features(pixels).T)
    factor = (classes != 255).sum() / seen.sum()
    peer = time_call(lambda: predicted.append(model.predict(table)), repeats=1)
    ours = time_call(lambda: forest.classify(pixels), repeats=1)
    note = f"{(mapped != predicted[0]).sum()} of {len(mapped):,} pixels differ from scikit-learn's"
    return Cost(ours.wall * factor, ours.cpu * factor), Cost(peer.wall * factor, peer.cpu * factor), note


def in_new_process(function, *arguments):
    """Call a function in another process, so that its memory is not counted in the commands that are timed."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def count_classified(folder):
    import rasterio

    counts = []
    for path in folder.glob("classes_*.tif"):
        with rasterio.open(path) as file:
            counts.append((file.read(1) != 255).sum())
    return sum(counts)


def speed(side, each_date=False):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        size = f"{side:,} × {side:,} pixels"
        in_new_process(make_scenes, folder, side)
        command = "marigraph", "wetlands", folder / "scenes", "-t", folder / "plots.geojson", "-o"
        whole = time_command(*command, folder / "maps")
        ours, peer, note = in_new_process(beside_scikit_learn, folder)
        row(f"`Forest.classify`, {size}; {note}", ours, "`predict`", peer)
        row(f"`marigraph wetlands`, {size}, the median of three dates", whole, "`predict` alone", peer)
        if each_date:
            periods = [f"--period={day}..{day}" for day in DAYS]
            whole = time_command(*command, folder / "each", *periods, "--training-period=2022", "--jobs=16")
            factor = in_new_process(count_classified, folder / "each") / in_new_process(
                count_classified, folder / "maps"
            )
            peer = Cost(peer.wall * factor, peer.cpu * factor)
            row(f"`marigraph wetlands --jobs 16`, {size}, a map of each date", whole, "`predict` alone", peer)


def accuracy(data, seeds=range(3)):
    from marigraph.wetlands import Mosaic, assess, find_scenes, map_wetlands, read_training

    def table(year, seed):
        training = read_training(data / f"myanmar_tables/Training_SetA_{year}_L_30m_RF.csv")
        return assess(training, wetland=["1"], seed=seed)

    def mapped(scenes, year, labels, seed, samples=5000, **options):
        mosaic = Mosaic(
            [scene for scene in find_scenes(data / scenes, scale=options.pop("scale", None)) if scene.day.year == year]
        )
        training = read_training(data / labels, mosaic.grid, samples=samples, seed=seed)
        return map_wetlands(mosaic, training, seed=seed, **options).accuracy[str(year)]

    chiapas = "chiapas_l7", 1999, "chiapas_l7/training_data.shp"
    rufiji = "rufiji_mangrove/geotiff", 2016, "rufiji_mangrove/base_1997_class_img_sub.tif"
    for name, run in {
        "Myanmar 1995": lambda seed: table(1995, seed),
        "Myanmar 2015": lambda seed: table(2015, seed),
        "Chiapas 1999": lambda seed: mapped(*chiapas, seed, block_size=0),
        "Rufiji 2016, 330": lambda seed: mapped(*rufiji, seed, 330, scale=0.001, wetland=["1"]),
        "Rufiji 2016, 3,000": lambda seed: mapped(*rufiji, seed, 3000, scale=0.001, wetland=["1"]),
    }.items():
        found = [run(seed) for seed in seeds]
        cells = []
        for split in ("random", "blocked", "random_wetland", "blocked_wetland"):
            confusions = [each.scores[split] for each in found if split in each.scores]
            scores = [(confusion.accuracy, confusion.kappa) for confusion in confusions]
            if scores:
                cells.append("{:.3f} / {:.3f} (range {:.3f} / {:.3f})".format(*np.mean(scores, 0), *np.ptp(scores, 0)))
        print(f"| {name} | {found[0].blocks} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if "--accuracy" in sys.argv:
        accuracy(Path(os.environ["MARIGRAPH_DATA"], "landsat"))
    elif "--full" in sys.argv:
        speed(7800, each_date=True)
    else:
        speed(780)
        speed(2467)
