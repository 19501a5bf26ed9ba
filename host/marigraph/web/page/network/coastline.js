// Natural Earth's land, drawn on a canvas. The host serves the file, so the map needs no internet.

import { themeValue } from "../charts/theme.js";

const UNITS_PER_DEGREE = 100;
const MIN_ISLAND_PX = 0.5;

let loading = null;

/** Return the rings of land, each with its `path` and bounds in degrees. The file is fetched once. */
export function loadCoastline() {
  loading ??= fetch(new URL("vendor/natural-earth/coastline.json", location.origin + location.pathname))
    .then((response) => response.json())
    .then((rings) => rings.map(decodeRing))
    .catch(() => {
      loading = null; // The stations are drawn without land, and the next map tries again.
      return [];
    });
  return loading;
}

/** A ring is a flat list of steps in longitude and latitude, the first of which is from zero. */
function decodeRing(steps) {
  const ring = { path: new Path2D(), west: Infinity, east: -Infinity, south: Infinity, north: -Infinity };
  let longitude = 0;
  let latitude = 0;
  for (let index = 0; index < steps.length; index += 2) {
    longitude += steps[index] / UNITS_PER_DEGREE;
    latitude += steps[index + 1] / UNITS_PER_DEGREE;
    ring.path.lineTo(longitude, latitude);
    ring.west = Math.min(ring.west, longitude);
    ring.east = Math.max(ring.east, longitude);
    ring.south = Math.min(ring.south, latitude);
    ring.north = Math.max(ring.north, latitude);
  }
  ring.path.closePath();
  return ring;
}

export function drawLand(canvas, rings, viewport) {
  canvas.width = viewport.width * devicePixelRatio;
  canvas.height = viewport.height * devicePixelRatio;
  const { west, east, south, north } = viewport.bounds;
  const land = new Path2D();
  // The world repeats to the east and to the west, so that a map can span the antimeridian.
  for (const shift of [-360, 0, 360]) {
    const matrix = viewport.matrix.translate(shift, 0);
    for (const ring of rings) {
      const isInView = ring.east + shift > west && ring.west + shift < east && ring.north > south && ring.south < north;
      if (isInView && (ring.north - ring.south) * viewport.pixelsPerDegree > MIN_ISLAND_PX) {
        land.addPath(ring.path, matrix);
      }
    }
  }
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.fillStyle = themeValue("land");
  context.strokeStyle = themeValue("coast");
  context.lineJoin = "round";
  context.lineWidth = 0.75;
  context.fill(land, "evenodd");
  context.stroke(land);
}
