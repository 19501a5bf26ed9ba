import json
import re
import resource
import signal
from datetime import UTC, datetime
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import rasterio
from rasterio import Affine

from marigraph.wetlands import Mosaic, composite, find_scenes, map_wetlands, read_training, write_composites
from marigraph.wetlands.wording import findings
from marigraph_core.errors import InputError
from support import run
from wetlands_support import (
    CLEAR,
    CLOUD,
    COVERS,
    coast,
    label_coast,
    reflectance_of,
    write_boxes,
    write_scene,
    write_tiff,
)

HEIGHT, WIDTH = 300, 280  # more than a tile each way
PIXEL = 0.09 * 1.00055  # hectares, on the ground


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Mangrove fills columns 70 to 139. By 2022 it has lost 1,000 pixels and gained 200, and cloud hides 10 rows."""
    folder, later = tmp_path_factory.mktemp("site"), coast(HEIGHT, WIDTH)
    later[200:, 70:80], later[100:140, 140:145] = 0, 1
    write_scene(folder / "scenes", "20090310", reflectance_of(coast(HEIGHT, WIDTH)), satellite="LE07", collection=1)
    quality = np.full(later.shape, CLEAR[2])
    quality[20:30] = CLOUD[2]
    for seed in (1, 2, 3):
        write_scene(folder / "scenes/new", f"2022030{seed}", reflectance_of(later, seed), quality)
    label_coast(folder / "plots.geojson", HEIGHT, WIDTH)
    return folder


def mapped(site, output=None, periods=(), area=None, **options):
    mosaic = Mosaic(find_scenes(site / "scenes"), periods, area)
    options = {"training_period": "all", "trees": 9, "jobs": 1} | options
    return map_wetlands(mosaic, read_training(site / "plots.geojson", mosaic.grid), output, **options)


@pytest.fixture(scope="module")
def found(site):
    return mapped(site, site / "maps")


def test_change_is_counted_over_the_ground_seen_in_both_periods(found):
    assert found.areas["mangrove"].tolist() == pytest.approx([21_000 * PIXEL, 19_500 * PIXEL], rel=1e-4)
    change = found.change.iloc[0][["compared", "before", "lost", "gained", "doubtful", "net"]]
    assert (change / PIXEL).tolist() == pytest.approx([290 * 280, 20_300, 1000, 200, 1200, -800], rel=1e-4)
    assert found.transitions["2009", "2022"].loc["mangrove", "water"] == pytest.approx(1000 * PIXEL, rel=1e-4)
    assert found.accuracy["2022"].blocked.accuracy == 1


def test_a_map_holds_the_true_classes(found, site):
    with rasterio.open(site / "maps/classes_2009.tif") as file:
        names = np.array([file.tags(1).get(f"CLASS_{value}", "") for value in range(5)])
        assert (names[file.read(1)] == np.array(COVERS)[coast(HEIGHT, WIDTH)]).all()


def test_a_map_carries_its_place(found, site):
    with rasterio.open(site / "maps/classes_2009.tif") as file:
        assert (file.crs.to_epsg(), file.bounds.left, file.nodata) == (32757, 600_000, 255)


def test_a_maps_legend_matches_its_colours(found, site):
    with rasterio.open(site / "maps/classes_2009.tif") as file:
        names = [file.tags(1).get(f"CLASS_{value}", "") for value in range(5)]
        colours = {value: "#" + bytes(colour[:3]).hex() for value, colour in file.colormap(1).items()}
    entries = list(ElementTree.parse(site / "maps/classes_2009.qml").iter("paletteEntry"))
    assert [(each.get("label"), each.get("color")) for each in entries] == [(names[n], colours[n]) for n in range(1, 5)]
    assert len({each.get("color") for each in entries}) == 4


def test_the_map_of_change_has_each_kind_of_change(found, site):
    with rasterio.open(site / "maps/change_2009_2022.tif") as file:
        assert file.read(1)[[0, 0, 250, 120, 25], [0, 100, 75, 142, 100]].tolist() == [0, 1, 2, 3, 255]


def assert_same(one, other):
    np.testing.assert_array_equal(one.previews, other.previews)
    pd.testing.assert_frame_equal(one.change, other.change)
    pd.testing.assert_frame_equal(one.ndvi, other.ndvi)


def test_small_windows_on_several_threads_give_the_same(found, site, monkeypatch):
    monkeypatch.setattr(composite, "MEMORY_BYTES", 1)
    assert_same(mapped(site, jobs=3), found)


def test_a_dask_cluster_gives_the_same(found, site):
    distributed = pytest.importorskip("distributed")
    where = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **where) as cluster:
        assert_same(mapped(site, scheduler=cluster.scheduler_address), found)


def test_an_area_bounds_the_maps(site, tmp_path):
    area = write_boxes(tmp_path / "area.geojson", [(0, 10, 100, 260, ""), (100, 10, 200, 100, "")])
    found = mapped(site, periods=["2008-2010"], area=area)
    assert found.areas["mangrove"].tolist() == pytest.approx([(7000 + 3000) * PIXEL], rel=1e-4)


def test_scenes_outside_the_periods_still_give_ndvi(site, tmp_path):
    area = write_boxes(tmp_path / "area.geojson", [(0, 10, 100, 260, ""), (100, 10, 200, 100, "")])
    found = mapped(site, periods=["2008-2010"], area=area)
    assert found.ndvi["ndvi"].tolist() == pytest.approx([0.252 / 0.308] * 4, abs=0.002)


@pytest.mark.parametrize("kind", ["polygons", "blank is other", "classes"])
def test_agreement_with_a_reference_map(site, tmp_path, kind):
    """It has the mangrove ten columns too far east, and the rasters cover only the northern half."""
    wetland = np.tile((np.arange(140) >= 40) & (np.arange(140) < 75), (75, 1)).astype("u1")
    coarse = Affine(60, 0, 600_000, 0, -60, 8_960_000)
    if kind == "polygons":
        options = {"reference": write_boxes(tmp_path / "a.geojson", [(0, 80, 300, 150, 1)])}
    elif kind == "blank is other":
        options = {"reference": write_tiff(tmp_path / "a.tif", wetland, coarse, nodata=0)}
    else:
        options = {"reference": write_tiff(tmp_path / "a.tif", 3 + wetland, coarse, nodata=0)}
        with pytest.raises(InputError, match="`reference_classes`"):
            mapped(site, **options)
        options["reference_classes"] = ["4"]
    matrix = mapped(site, periods=[2009], **options).agreement["2009"].matrix
    np.testing.assert_allclose(matrix / PIXEL / (300 if kind == "polygons" else 150), [[60, 10], [10, 200]], rtol=1e-4)


def test_labels_must_be_dated(site):
    with pytest.raises(InputError, match="`training_period` 2009 or 2022"):
        mapped(site, training_period=None)


def test_a_forest_used_on_another_sensor_is_noted(site):
    found = mapped(site, training_period=2022)
    assert list(found.accuracy) == ["2022"]
    assert any("2009 has another sensor" in note for note in found.notes)


def test_a_forest_that_does_not_carry_over_to_a_hazy_period_is_doubted(tmp_path):
    for day, haze in (("20200301", 0), ("20210301", 0), ("20220301", 0.3)):
        write_scene(tmp_path / "scenes", day, reflectance_of(coast()) + haze)
    label_coast(tmp_path / "plots.geojson")
    found = mapped(tmp_path, training_period=2020)
    assert found.carried["2021"] > 0.95
    assert [line[:21] for line in findings(found, None) if "Doubt" in line] == ["Doubt the map of 2022"]


def test_a_composite_can_be_read_back_as_a_scene(site, tmp_path):
    mosaic = Mosaic(find_scenes(site / "scenes"), [2022])
    [scene] = find_scenes(write_composites(mosaic, tmp_path))
    np.testing.assert_allclose(
        scene.read().reshape(6, -1), mosaic.median(mosaic.periods[0], mosaic.grid.whole), atol=6e-5
    )


@pytest.fixture(scope="module")
def output(site, tmp_path_factory):
    """The folder that the command wrote. Its sea level rises by 6 mm a year from 2005, and is false before that."""
    tmp_path = tmp_path_factory.mktemp("command")
    months = pd.date_range("2004-01-15", periods=228, freq=pd.DateOffset(months=1), tz="UTC")
    levels = 1 + 0.006 * np.arange(216) / 12 + np.random.default_rng(0).normal(0, 0.002, 216)
    levels = np.concatenate([np.linspace(1.5, 1.2, 12), levels])
    pd.DataFrame({"time": months, "level": levels}).to_csv(tmp_path / "sea.csv", index=False)
    options = "--training-period 2022 --trees 9 --since 2005-01-01 --json --class-name mangrove=<b>mangrove".split()
    files = site / "scenes", "-t", site / "plots.geojson", "--sea-level", tmp_path / "sea.csv", "-o", tmp_path / "out"
    done = run("marigraph", "wetlands", *files, *options)
    assert done.returncode == 0, done.stderr
    (tmp_path / "out/printed.json").write_text(done.stdout)
    return tmp_path / "out"


def test_the_command_prints_the_summary_that_it_writes(output):
    summary = json.loads((output / "summary.json").read_text())
    assert summary == json.loads((output / "printed.json").read_text())
    assert summary["change"][0]["lost"] == pytest.approx(1000 * PIXEL, abs=0.1)


def test_the_summary_has_the_sea_level_of_each_period(output):
    sea = json.loads((output / "summary.json").read_text())["sea_level"]["periods"]
    assert sea["2022"]["level"] - sea["2009"]["level"] == pytest.approx(0.078, abs=0.003)


@pytest.mark.parametrize(
    "text",
    [
        "90 ha lost",
        "The sea changed by +6.0 ± ",
        "mm a year against the land, from 2005",
        "Wetlands at 9.45°S 159.95°E, 2009 to 2022",
        "Labels: plots.geojson",
        "Sea level: sea.csv",
        "LE07_",
        "A random forest of 9 trees",
        "Overall accuracy, with all 4 classes counted together",
        "Accuracy for the wetland alone",
        "give --training-period all",
        "&lt;b&gt;mangrove",
    ],
)
def test_the_report_states(output, text):
    assert text in (output / "report.html").read_text()


def test_the_report_is_dated(output):
    made = re.search(r"Made on (.{19}) UTC", (output / "report.html").read_text())[1]
    age = datetime.now(UTC) - datetime.strptime(f"{made}Z", "%Y-%m-%d at %H:%M%z")
    assert 0 <= age.total_seconds() < 3600


def test_no_finding_calls_the_classifier_a_forest(found):
    assert not any("forest" in line for line in findings(found, None))


def test_a_full_disk_leaves_no_map(site, tmp_path):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    done = run("marigraph", "wetlands", site / "scenes", "-o", tmp_path, preexec_fn=fill_disk)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Cannot write")
    assert not list(tmp_path.iterdir())


def test_the_rufiji_delta_keeps_its_mangrove_when_cloud_hides_most_of_it(data):
    folder = data / "landsat/rufiji_mangrove"
    mosaic, old = Mosaic(find_scenes(folder / "geotiff", scale=0.001)), folder / "base_1997_class_img_sub.tif"
    training = read_training(old, mosaic.grid, samples=1000)
    found = map_wetlands(
        mosaic, training, training_period=2016, wetland=["1"], reference=old, reference_classes=["1"], trees=60
    )
    assert len(mosaic.scenes) == 21
    assert found.agreement["2016"].matrix.sum(axis=1).tolist() == pytest.approx([778, 168], abs=1.5)
    assert found.areas["1"].tolist()[:4] == pytest.approx([836, 845, 857, 842], rel=0.04)
    assert found.change.iloc[-1]["compared"] == pytest.approx(0.41 * 947, rel=0.01)
