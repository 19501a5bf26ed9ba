import numpy as np
import pyogrio.raw
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio import Affine
from rasterio.crs import CRS

from marigraph.wetlands import read_training
from marigraph.wetlands.grid import RasterGrid
from marigraph_core.errors import InputError
from wetlands_support import ORIGIN, degrees, write_boxes, write_tiff

GRID = RasterGrid(CRS.from_epsg(32757), ORIGIN, 60, 80)
HEADER = "class,blue,green,red,nir,swir1,swir2"
ROWS = ["mangrove,0.02,0.04,0.03,0.3,0.08,0.03", "water,0.04,0.05,0.03,0.01,0.008,0.005"]


def pixels(training):
    return {
        (*place, training.classes[label])
        for *place, label in zip(*training.places.tolist(), training.labels, strict=True)
    }


def table(folder, text):
    (folder / "labels.csv").write_bytes(text.encode())
    return folder / "labels.csv"


def test_polygons_label_the_pixels_whose_centres_they_hold_unless_they_disagree(tmp_path):
    boxes = [(0, 0, 1, 3, "Mangrove"), (0, 0, 1, 1, "mangrove "), (0, 2, 1, 4, "water"), (5.1, 5.1, 5.2, 5.2, "water")]
    training = read_training(
        write_boxes(tmp_path / "a.geojson", [*boxes, (90, 0, 91, 1, "water"), (9, 9, 10, 10, None)]), GRID
    )
    assert pixels(training) == {(0, 0, "Mangrove"), (0, 1, "Mangrove"), (0, 3, "water"), (5, 5, "water")}
    assert len(training.notes) == 3


@pytest.mark.parametrize("kind", ["geopackage", "table"])
def test_points_are_placed_on_their_pixels(tmp_path, kind):
    places = degrees([3.5, 40.5], [7.5, 70.5])
    shapes, path = shapely.to_wkb(shapely.points(places)), tmp_path / "a.gpkg"
    pyogrio.raw.write(path, shapes, [np.array([1.0, 10.0])], ["kind"], crs="EPSG:4326", geometry_type="Point")
    text = "Lat,Lon,kind\n" + "".join(f"{y},{x},{name}\n" for (x, y), name in zip(places, (1, 10), strict=True))
    chosen = path if kind == "geopackage" else table(tmp_path, text)
    training = read_training(chosen, GRID, class_column="KIND", class_names={"1": "mangrove"})
    assert pixels(training) == {(3, 7, "mangrove"), (40, 70, "10")}


def test_a_map_is_sampled_in_proportion_where_it_reaches(tmp_path):
    classes = np.zeros((15, 20), "u1")  # 0 is a class here; it covers the grid's north-west quarter
    classes[:, 15:] = 7
    training = read_training(
        write_tiff(tmp_path / "a.tif", classes, Affine(60, 0, 6e5, 0, -60, 8_960_000)), GRID, samples=200
    )
    assert np.bincount(training.labels).tolist() == [150, 50]
    assert all(row < 30 and column < 40 and name == "07"[column >= 30] for row, column, name in pixels(training))


def test_large_polygons_are_thinned_first(tmp_path):
    path = write_boxes(tmp_path / "a.geojson", [(0, 0, 50, 80, "water"), (55, 0, 58, 3, "mangrove")])
    assert np.bincount(read_training(path, GRID, samples=100).labels).tolist() == [9, 91]


@given(
    separator=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    above=st.sampled_from(["", "\ufeff", "Plots, 2022\n\n"]),
    shout=st.booleans(),
    order=st.permutations(range(7)),
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path_factory, separator, ending, above, shout, order):
    lines = [
        separator.join(line.split(",")[at] for at in order) for line in [HEADER.upper() if shout else HEADER, *ROWS]
    ]
    text = ending.join(lines).replace(".", "," if separator == ";" else ".")
    training = read_training(table(tmp_path_factory.getbasetemp(), above + text))
    assert [training.classes[label] for label in training.labels] == ["mangrove", "water"]
    np.testing.assert_allclose(training.reflectance[3], [0.3, 0.01])


@pytest.mark.parametrize("site", ["Min River", "Source Creek", "Max's flat", "Mean Point"])
def test_a_row_is_kept_if_its_site_only_begins_like_a_footer(tmp_path, site):
    text = f"site,{HEADER}\n{site},{ROWS[0]}\nDelta,{ROWS[1]}\n"
    assert len(read_training(table(tmp_path, text), class_column="class").labels) == 2


@pytest.mark.parametrize("footer", ["Total", "Mean:", "Source: field notes", "# checked"])
def test_a_footer_is_no_class(tmp_path, footer):
    text = "\n".join([HEADER, *ROWS, footer + ",0.1" * 6])
    assert len(read_training(table(tmp_path, text)).classes) == 2


@pytest.mark.parametrize(
    ("names", "values"),
    [("B1,B2,B3,B4,B5,B6,B7", "1,2,3,4,5,2930e-1,6"), ("B10,B2,B3,B4,B5,B6,B7", "2930e-1,1,2,3,4,5,6")],
)
def test_band_numbers_are_those_of_the_tables_sensor(tmp_path, names, values):
    values = ",".join(value if len(value) > 1 else f"0.{value}" for value in values.split(","))
    training = read_training(
        table(tmp_path, f"system:index,{names},ClassID\n1_4_0,{values},0\n1_4_1,{values},0\n1_5_0,{values},1\n")
    )
    np.testing.assert_allclose(training.reflectance[:, 0], [0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
    assert training.polygons.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("", "needs a header"),
        (HEADER + "\n", "no labelled rows"),
        (f"{HEADER}\n{ROWS[0]}\n", "has 1 class"),
        (f"{HEADER}\n{ROWS[0]}\nwater,0.1,x,0,0,0,0\n", "In line 3 .* 'x' is not a number"),
        (f"{HEADER.replace('class', 'kind')}\n{ROWS[0]}\n", "`class_column`"),
        (f"{HEADER}\na,200,400,300,3000,800,300\nb,200,400,300,3000,800,300\n", "`scale`"),
        ("class,x,y\na,600100,8959000\nb,600200,8959000\n", "not degrees"),
        ("class,lon,lat\na,-9.4,60\nb,-9.4,61\n", "lies"),
        ("\0\1\2", "not a UTF-8 text file"),
    ],
)
def test_a_bad_table_gets_one_sentence(tmp_path, text, cure):
    with pytest.raises(InputError, match=cure):
        read_training(table(tmp_path, text), GRID)
