// The part of the world that a map shows, in the equirectangular projection with its true scale at the map's centre.

import { clamp } from "../common/format.js";

const MIN_SPAN_DEGREES = 2.5; // A fitted map shows at least this much, so that its coast can be recognised.
const MAX_PIXELS_PER_DEGREE = 2000;
const MAX_TRUE_LATITUDE = 75;
const MARGIN_PX = 30;

export class Viewport {
  /** `latitude` and `longitude` are the centre's, and `pixelsPerDegree` is of latitude. */
  constructor({ width, height, latitude, longitude, pixelsPerDegree }) {
    this.width = width;
    this.height = height;
    this.latitude = clamp(latitude, -90, 90);
    this.longitude = wrapLongitude(longitude);
    const wholeWorld = Math.min(width / 360, height / 180);
    this.pixelsPerDegree = clamp(pixelsPerDegree, wholeWorld, MAX_PIXELS_PER_DEGREE);
    this.pixelsPerLongitude = this.pixelsPerDegree * longitudeScale(this.latitude);
  }

  /** Return the closest view of all `places`, each of which has a `latitude` and a `longitude`. */
  static fit(places, width, height) {
    const latitudes = places.map((place) => place.latitude);
    const south = Math.min(...latitudes);
    const north = Math.max(...latitudes);
    const { west, span } = narrowestArc(places.map((place) => place.longitude));
    const latitude = (south + north) / 2;
    const pixelsPerDegree = Math.min(
      (height - 2 * MARGIN_PX) / Math.max(north - south, MIN_SPAN_DEGREES),
      (width - 4 * MARGIN_PX) / Math.max(span * longitudeScale(latitude), MIN_SPAN_DEGREES),
    );
    return new Viewport({ width, height, latitude, longitude: west + span / 2, pixelsPerDegree });
  }

  /** The transform from degrees east and north to pixels. */
  get matrix() {
    return new DOMMatrix()
      .translate(this.width / 2, this.height / 2)
      .scale(this.pixelsPerLongitude, -this.pixelsPerDegree)
      .translate(-this.longitude, -this.latitude);
  }

  get bounds() {
    const halfWidth = this.width / 2 / this.pixelsPerLongitude;
    const halfHeight = this.height / 2 / this.pixelsPerDegree;
    return {
      west: this.longitude - halfWidth,
      east: this.longitude + halfWidth,
      south: this.latitude - halfHeight,
      north: this.latitude + halfHeight,
    };
  }

  project({ latitude, longitude }) {
    return {
      x: this.width / 2 + wrapLongitude(longitude - this.longitude) * this.pixelsPerLongitude,
      y: this.height / 2 - (latitude - this.latitude) * this.pixelsPerDegree,
    };
  }

  contains({ x, y }) {
    return x >= 0 && x <= this.width && y >= 0 && y <= this.height;
  }

  zoomed(factor) {
    return new Viewport({ ...this, pixelsPerDegree: this.pixelsPerDegree * factor });
  }

  /** Return the view after the map has been dragged right and down by these pixels. */
  dragged(right, down) {
    const latitude = this.latitude + down / this.pixelsPerDegree;
    return new Viewport({ ...this, latitude, longitude: this.longitude - right / this.pixelsPerLongitude });
  }
}

function longitudeScale(latitude) {
  return Math.cos((Math.min(Math.abs(latitude), MAX_TRUE_LATITUDE) * Math.PI) / 180);
}

/** Return the same meridian, from −180 to 180 degrees. */
function wrapLongitude(degrees) {
  return degrees - 360 * Math.round(degrees / 360);
}

/** Return the narrowest arc that holds all the longitudes. It is what the widest gap between them leaves. */
function narrowestArc(longitudes) {
  const sorted = longitudes.map(wrapLongitude).sort((a, b) => a - b);
  let widestGap = sorted[0] + 360 - sorted.at(-1);
  let west = sorted[0];
  for (let index = 1; index < sorted.length; index++) {
    if (sorted[index] - sorted[index - 1] > widestGap) {
      widestGap = sorted[index] - sorted[index - 1];
      west = sorted[index];
    }
  }
  return { west, span: 360 - widestGap };
}
