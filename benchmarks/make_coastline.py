"""Make the dashboard's coastline from Natural Earth's land polygons.

    npm install world-atlas@2.0.2
    python benchmarks/make_coastline.py node_modules/world-atlas/land-10m.json

The input is TopoJSON. The output is a JSON list of rings. Each ring is a flat list of whole numbers, in hundredths of
a degree: the longitude and latitude of its first point, and then the change in both from each point to the next.
A ring that crosses the antimeridian runs on past 180 degrees.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import shapely

OUTPUT = Path(__file__).parents[1] / "host/marigraph/web/page/vendor/natural-earth/coastline.json"
UNITS_PER_DEGREE = 100
TOLERANCE_DEGREES = 0.025  # This is under 3 km.
POLAR_TOLERANCE_DEGREES = 0.1  # Polar coasts are long and intricate, and have few gauges.
POLAR_LATITUDE = 67
MIN_ISLAND_POINTS = 4  # A closed triangle.


def read_rings(path):
    """Yield each polygon's outer ring, and each hole, as rows of longitude and latitude."""
    topology = json.loads(path.read_text())
    transform = topology["transform"]
    arcs = [np.cumsum(arc, axis=0) * transform["scale"] + transform["translate"] for arc in topology["arcs"]]
    for polygon in topology["objects"]["land"]["geometries"][0]["arcs"]:
        for ring in polygon:
            # In TopoJSON, a negative index names an arc that is to be read backwards.
            points = np.concatenate([arcs[index] if index >= 0 else arcs[~index][::-1] for index in ring])
            points[:, 0] = np.unwrap(points[:, 0], period=360)
            yield points


def simplify(points):
    is_polar = np.abs(points[:, 1]).min() > POLAR_LATITUDE or points[:, 1].max() < -60
    tolerance = POLAR_TOLERANCE_DEGREES if is_polar else TOLERANCE_DEGREES
    # Small islands have gauges too, so outside the polar regions none may be simplified away.
    line = shapely.LineString(points).simplify(tolerance, preserve_topology=not is_polar)
    simplified = shapely.get_coordinates(line)
    goes_round_the_pole = abs(simplified[-1, 0] - simplified[0, 0]) > 180
    if goes_round_the_pole:
        return np.vstack([simplified, [simplified[-1, 0], -90], [simplified[0, 0], -90], simplified[0]])
    return simplified


def encode(points):
    whole = np.rint(points[:-1] * UNITS_PER_DEGREE).astype(int)
    return np.diff(whole, axis=0, prepend=[[0, 0]]).ravel().tolist()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("topojson", type=Path)
    simplified_rings = map(simplify, read_rings(parser.parse_args().topojson))
    rings = [encode(ring) for ring in simplified_rings if len(ring) >= MIN_ISLAND_POINTS]
    OUTPUT.write_text(json.dumps(rings, separators=(",", ":")) + "\n")
    print(f"{len(rings)} rings, {sum(map(len, rings)) // 2} points, {OUTPUT.stat().st_size} bytes")
