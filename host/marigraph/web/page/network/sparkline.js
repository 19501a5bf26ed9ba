// A station's last day, small enough for a row of the list.

import { Poller, queryString, stationPath } from "../common/api.js";
import { element } from "../common/dom.js";
import { SECONDS_PER_DAY, SECONDS_PER_MINUTE, formatMetres } from "../common/format.js";
import { parseTime, toIso } from "../common/time.js";

const WIDTH = 144;
const HEIGHT = 32;
const MARGIN = 2;
const POINTS = 72;
const POLL_S = 120;
const MIN_RANGE_M = 0.2; // This makes a still sea look still.
const MAX_GAP = 1.5; // The line is broken where rows are more than this many of their own intervals apart.

export class Sparkline {
  #until = null;
  #shape = null;

  /** `station` is its row from the API, which the list replaces as it changes. */
  constructor(station) {
    this.station = station;
    this.poller = new Poller(
      () => this.#path(),
      POLL_S,
      (series) => {
        this.#shape = outline(series, this.#until);
      },
    );
  }

  get isDue() {
    return !this.poller.answeredAt || this.poller.age > POLL_S;
  }

  draw() {
    const attributes = {
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": this.#shape?.label ?? "No levels in the last day",
    };
    return element("svg.sparkline", attributes, element("path", { d: this.#shape?.path }));
  }

  #path() {
    this.#until = parseTime(this.station.now) + SECONDS_PER_MINUTE;
    const period = { since: toIso(this.#until - SECONDS_PER_DAY), until: toIso(this.#until) };
    const query = queryString({ ...period, points: POINTS, columns: "low,high,seconds" });
    return stationPath(this.station.station, `/series${query}`);
  }
}

/** Return an SVG path that runs out along the highs and back along the lows of each unbroken segment. */
function outline({ time, step, columns }, until) {
  const rows = time
    .map((text, row) => ({
      time: parseTime(text),
      low: columns.low[row],
      high: columns.high[row],
      interval: Math.max(step, columns.seconds[row]),
    }))
    .filter((row) => row.low != null);
  if (!rows.length) {
    return null;
  }
  const lowest = Math.min(...rows.map((row) => row.low));
  const highest = Math.max(...rows.map((row) => row.high));
  const unitsPerMetre = (HEIGHT - 2 * MARGIN) / Math.max(highest - lowest, MIN_RANGE_M);

  function point(row, level) {
    const x = WIDTH - MARGIN - ((until - row.time) / SECONDS_PER_DAY) * WIDTH;
    const y = HEIGHT / 2 - (level - (lowest + highest) / 2) * unitsPerMetre;
    return `${x.toFixed(1)},${y.toFixed(1)}`;
  }

  function loop(segment) {
    const highs = segment.map((row) => point(row, row.high));
    const lows = segment.map((row) => point(row, row.low)).reverse();
    return `M${highs},${lows}Z`;
  }

  return {
    path: splitAtGaps(rows).map(loop).join(""),
    label: `From ${formatMetres(lowest)} to ${formatMetres(highest)} in the last day`,
  };
}

function splitAtGaps(rows) {
  const segments = [];
  rows.forEach((row, index) => {
    const previous = rows[index - 1];
    if (!previous || row.time - previous.time > MAX_GAP * previous.interval) {
      segments.push([]);
    }
    segments.at(-1).push(row);
  });
  return segments;
}
