from datetime import date

import numpy as np
import pytest
from rasterio import Affine

from marigraph.wetlands import Mosaic, find_scenes
from marigraph.wetlands.bands import BANDS, FEATURES, features
from marigraph.wetlands.grid import RasterGrid
from marigraph_core.errors import InputError
from wetlands_support import CLEAR, CLOUD, SHADOW, coast, reflectance_of, write_scene, write_tiff

TRUTH = reflectance_of(coast())
COUNTS = np.round(TRUTH * 10_000).astype(np.int16)


@pytest.mark.parametrize(("satellite", "collection"), [("LT05", 1), ("LC08", 1), ("LE07", 2), ("LC09", 2)])
def test_each_satellite_and_collection_gives_reflectance_without_cloud_shadow_or_fill(tmp_path, satellite, collection):
    quality = np.full((60, 80), CLEAR[collection])
    quality[:3] = np.array([[CLOUD[collection]], [SHADOW[collection]], [1]])
    truth = TRUTH.copy()
    truth[4, 3] = {1: -0.9999, 2: -0.2}[collection]  # fill in one band, where the quality band says clear
    [scene] = find_scenes(write_scene(tmp_path, "20220310", truth, quality, satellite, collection))
    assert scene.day == date(2022, 3, 10)
    assert np.isnan(scene.read()[:, :4]).all()
    np.testing.assert_allclose(scene.read()[:, 4:], TRUTH[:, 4:], atol=6e-5)


@pytest.mark.parametrize(
    ("name", "values", "names", "options"),
    [
        ("2020-01-27.tif", TRUTH.astype("f4"), None, {}),
        ("x_20200127.TIFF", COUNTS[::-1], [band.upper() for band in BANDS[::-1]], {"scale": 1e-4}),
        (
            "2020_01_27.tif",
            COUNTS[[3, 3, 0, 1, 2, 4, 5]],
            None,
            {"scale": 1e-4, "bands": "nir - blue green red swir1 swir2".split()},
        ),
        ("20200127.tif", ((TRUTH + 0.2) / 2.75e-5).astype("u2"), [f"SR_B{n}" for n in range(2, 8)], {}),
        ("LE70220492020027EDC00.tif", COUNTS, [f"band {n} reflectance" for n in (1, 2, 3, 4, 5, 7)], {}),
    ],
)
def test_plain_geotiffs_are_read_by_their_names_or_the_users(tmp_path, name, values, names, options):
    [scene] = find_scenes(write_tiff(tmp_path / name, values, names=names), **options)
    assert scene.day == date(2020, 1, 27)
    np.testing.assert_allclose(scene.read(), TRUTH, atol=6e-5)


@pytest.mark.parametrize(
    ("name", "values", "names", "options", "cure"),
    [
        ("2020.tif", COUNTS, None, {}, "give `scale`"),
        ("2020.tif", COUNTS, None, {"scale": 1}, "typical reflectance"),
        ("2020.tif", COUNTS[:4], None, {"scale": 1e-4}, "`bands`"),
        ("2020.tif", COUNTS[[0, *range(6)]], [f"B{n}" for n in range(1, 8)], {"scale": 1e-4}, "`sensor=tm`"),
        ("coast.tif", COUNTS, None, {"scale": 1e-4}, "no date"),
        ("2020.tif", COUNTS[0], None, {}, "no scenes"),
    ],
)
def test_what_a_geotiff_leaves_unsaid_is_asked_for(tmp_path, name, values, names, options, cure):
    with pytest.raises(InputError, match=cure):
        find_scenes(write_tiff(tmp_path / "in" / name, values, names=names), **options)


@pytest.mark.parametrize(("lost", "cure"), [("*QA_PIXEL.TIF", "lacks QA_PIXEL"), ("*B6.TIF", "lacks SR_B6")])
def test_a_scene_that_lacks_a_file_is_refused(tmp_path, lost, cure):
    next(write_scene(tmp_path, "20220310", TRUTH).glob(lost)).unlink()
    with pytest.raises(InputError, match=cure):
        find_scenes(tmp_path)


def test_a_file_cut_short_is_named(tmp_path):
    path = next(write_scene(tmp_path, "20220310", TRUTH).glob("*B5.TIF"))
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"B5\.TIF is not a GeoTIFF, or is damaged or cut short"):
        find_scenes(tmp_path)[0].read()


def test_the_median_is_of_the_clear_looks_on_one_grid(tmp_path):
    """Scenes are shifted, and one is in the northern zone with negative northings, as USGS gives them."""
    random, expected = np.random.default_rng(1), np.full((5, 6, 64, 84), np.nan)
    for at in range(5):
        truth, cloudy = reflectance_of(coast(), at, 0.2), random.random((60, 80)) < 0.4
        north, crs = (-10_000_000, "EPSG:32657") if at == 2 else (0, "EPSG:32757")
        place = Affine(30, 0, 600_000 + 30 * at, 0, -30, 8_960_000 + north - 30 * at)
        write_scene(tmp_path, f"2022030{at + 1}", truth, np.where(cloudy, CLOUD[2], CLEAR[2]), transform=place, crs=crs)
        expected[at, :, at : at + 60, at : at + 80] = np.where(cloudy, np.nan, truth)
    mosaic = Mosaic(find_scenes(tmp_path))
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        expected = np.nanmedian(expected, axis=0).reshape(6, -1)
    np.testing.assert_allclose(mosaic.median(mosaic.periods[0], mosaic.grid.whole), expected, atol=3e-5)


def test_the_indices_follow_their_formulas():
    pixels = np.array([[0.02, 0.05, 0.04, 0.36, 0.15, 0.075]], "f4").T
    found = dict(zip(FEATURES, features(pixels), strict=True))
    wanted = {
        "ndvi": 0.8,
        "ndmi_mangrove": 0.2,
        "ndmi_moisture": 21 / 51,
        "mndwi": -0.5,
        "simple_ratio": 9,
        "gcvi": 6.2,
    }
    assert {name: found[name][0] for name in wanted} == pytest.approx(wanted, rel=1e-5)


def test_the_indices_of_dark_water_are_finite():
    assert np.isfinite(features(np.array([[0, 0, -0.01, 0.01, 0, -0.02]], "f4").T)).all()


@pytest.mark.parametrize(
    ("crs", "transform", "shape", "hectares"),
    [
        ("EPSG:4326", Affine(0.25, 0, -180, 0, -0.25, 90), (720, 1440), 5.10065622e10),  # the whole ellipsoid
        ("EPSG:4326", Affine(0.001, 0, 179.5, 0, -0.001, 1), (1000, 1000), 1.2308464e6),
        ("EPSG:3857", Affine(20, 0, 0, 0, -20, 8_400_738), (100, 100), 100.336),  # at 60° N: a quarter of its face
        ("EPSG:32757", Affine(30, 0, 498_500, 0, -30, 9e6), (100, 100), 900 / 0.9996**2),
    ],
)
def test_areas_are_on_the_ellipsoid_in_any_crs(tmp_path, crs, transform, shape, hectares):
    grid = RasterGrid.of(write_tiff(tmp_path / "a.tif", np.zeros(shape, "u1"), transform, crs))
    assert grid.hectares().sum() == pytest.approx(hectares, rel=4e-3 if shape[0] == 720 else 1e-5)


@pytest.mark.parametrize(
    ("folder", "scale", "usable", "ndvi"),
    [
        ("c2_australia", None, [1911, 1630, 198], [0.376, 0.682, 0.208]),
        ("c2_colombia_cloudy", None, [21_334], [0.781]),
        ("c1_colombia_l7", None, [129_830], []),
        ("chiapas_l7", None, [62_500, 45_696], []),
        ("mahajamba_l8", 1 / 65535, [398_525] * 2, []),
    ],
)
def test_real_scenes(data, folder, scale, usable, ndvi):
    scenes = find_scenes(data / "landsat" / folder, scale=scale)
    assert [scene.usable() for scene in scenes] == usable
    for scene, median in zip(scenes, ndvi, strict=False):
        red, nir = scene.read()[2:4]
        assert np.nanmedian((nir - red) / (nir + red)) == pytest.approx(median, abs=5e-4)


def test_level_1_counts_are_scaled_by_their_metadata(data):
    [scene] = find_scenes(data / "landsat/c1_colombia_l7")
    assert np.nanmedian(scene.read()[3]) == pytest.approx((100 * 2.7577e-3 - 0.017268) / 0.82988, abs=1e-3)


def test_level_1_scenes_are_never_mixed_with_surface_reflectance(data):
    [scene] = find_scenes(data / "landsat/c1_colombia_l7")
    with pytest.raises(InputError, match="Level-1"):
        Mosaic([scene, *find_scenes(data / "landsat/c2_colombia_cloudy")])
