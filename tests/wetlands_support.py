"""Made-up Landsat scenes of a coast whose cover is known, for tests and the benchmark."""

import json

import numpy as np
import rasterio
from rasterio import Affine, warp

CRS = "EPSG:32757"  # Guadalcanal's
ORIGIN = Affine(30, 0, 600_000, 0, -30, 8_960_000)
COVERS = ("water", "mangrove", "forest", "bare")
SPECTRA = np.array(
    [
        [0.040, 0.050, 0.030, 0.015, 0.008, 0.005],
        [0.025, 0.045, 0.028, 0.280, 0.080, 0.032],
        [0.028, 0.055, 0.035, 0.340, 0.170, 0.075],
        [0.090, 0.130, 0.170, 0.250, 0.330, 0.260],
    ],
    np.float32,
)
CLEAR, CLOUD, SHADOW = {1: 66, 2: 21824}, {1: 224, 2: 22280}, {1: 72, 2: 23888}  # by Collection


def write_tiff(path, values, transform=ORIGIN, crs=CRS, names=None, **profile):
    values = values.reshape(-1, *values.shape[-2:])
    count, height, width = values.shape
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(path, "w", "GTiff", width, height, count, crs, transform, values.dtype, **profile) as file:
        file.write(values)
        if names:
            file.descriptions = names
    return path


def coast(height=60, width=80):
    """Four strips from west to east, as places in COVERS."""
    return np.tile(np.arange(width) * 4 // width, (height, 1))


def reflectance_of(cover, seed=0, noise=0.02):
    return np.moveaxis(SPECTRA[cover], -1, 0) * np.random.default_rng(seed).normal(1, noise, (6, *cover.shape))


def write_scene(folder, day, reflectance, quality=None, satellite="LC08", collection=2, **profile):
    """As USGS names and scales it. `reflectance` may be any iterable of the six bands."""
    stem = f"{satellite}_L2SP_087067_{day}_20230101_0{collection}_T1"
    numbers = (2, 3, 4, 5, 6, 7) if satellite in ("LC08", "LC09") else (1, 2, 3, 4, 5, 7)
    for number, band in zip(numbers, reflectance, strict=True):
        if collection == 2:
            counts, name = np.round((band + 0.2) / 0.0000275).astype(np.uint16), f"SR_B{number}.TIF"
        else:
            counts, name = np.round(band * 10_000).astype(np.int16), f"sr_band{number}.tif"
        write_tiff(folder / f"{stem}_{name}", counts, **profile)
    quality = np.full(counts.shape, CLEAR[collection]) if quality is None else quality
    name = "QA_PIXEL.TIF" if collection == 2 else "pixel_qa.tif"
    write_tiff(folder / f"{stem}_{name}", quality.astype(np.uint16), **profile)
    return folder


def degrees(rows, columns):
    x, y = rasterio.transform.xy(ORIGIN, rows, columns, offset="ul")
    return np.column_stack(warp.transform(CRS, "EPSG:4326", x, y)).tolist()


def write_boxes(path, boxes):
    """GeoJSON, in degrees, of (top, left, bottom, right, class) in pixels."""
    features = [
        {
            "type": "Feature",
            "properties": {"class": name},
            "geometry": {"type": "Polygon", "coordinates": [degrees([t, t, b, b, t], [w, e, e, w, w])]},
        }
        for t, w, b, e, name in boxes
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def label_coast(path, height=60, width=80):
    """Five plots of 3 × 3 pixels in each strip."""
    tops, lefts = range(2, height - 3, height // 5), [(4 * strip + 2) * width // 16 for strip in range(4)]
    return write_boxes(path, [(t, w, t + 3, w + 3, name) for w, name in zip(lefts, COVERS, strict=True) for t in tops])
