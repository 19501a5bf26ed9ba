// A station's last day, small enough for a row.

import { h } from "./dom.js";
import { Feed, query, stationPath } from "./feed.js";
import { DAY, iso, metres, seconds } from "./format.js";

const [WIDTH, HEIGHT, MARGIN] = [144, 32, 2];
const LEAST_RANGE = 0.2; // metres, so that a still sea looks still

export class Sparkline extends Feed {
  constructor(station) {
    const path = () => {
      this.until = seconds(this.station.now) + 60;
      const period = { since: iso(this.until - DAY), until: iso(this.until) };
      return stationPath(station.station, `/series${query({ ...period, points: 72, columns: "low,high,seconds" })}`);
    };
    super(path, 120, (series) => (this.shape = outline(series, this.until)));
    this.station = station;
  }

  draw() {
    const box = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img" };
    const label = this.shape?.label ?? "No levels in the last day";
    return h("svg.sparkline", { ...box, "aria-label": label }, h("path", { d: this.shape?.path }));
  }
}

/** Out along the highs and back along the lows of each unbroken stretch. */
function outline({ time, step, columns }, until) {
  const rows = time.map((stamp, i) => ({
    time: seconds(stamp),
    low: columns.low[i],
    high: columns.high[i],
    lasts: columns.seconds[i],
  }));
  const known = rows.filter((row) => row.low != null);
  if (!known.length) return null;
  const [low, high] = [Math.min(...known.map((row) => row.low)), Math.max(...known.map((row) => row.high))];
  const scale = (HEIGHT - 2 * MARGIN) / Math.max(high - low, LEAST_RANGE);
  const point = (row, level) =>
    `${(WIDTH - MARGIN - ((until - row.time) / DAY) * WIDTH).toFixed(1)},${(HEIGHT / 2 - (level - (low + high) / 2) * scale).toFixed(1)}`;
  const stretches = [];
  known.forEach((row, i) => {
    if (!i || row.time - known[i - 1].time > 1.5 * Math.max(step, known[i - 1].lasts)) stretches.push([]);
    stretches.at(-1).push(row);
  });
  const loop = (part) =>
    `M${part.map((row) => point(row, row.high))},${part.reverse().map((row) => point(row, row.low))}Z`;
  return { path: stretches.map(loop).join(""), label: `From ${metres(low)} to ${metres(high)} in the last day` };
}
