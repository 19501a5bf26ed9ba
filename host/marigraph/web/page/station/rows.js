// Records, tide and forecast come at different times, but a chart needs them in the same rows.

import { clamp } from "../common/format.js";
import { parseTime } from "../common/time.js";

const FILLER_ROWS = 500; // An empty chart gets this many rows, on which the tide and the forecast are drawn.
const RECORD_INTERVAL_S = 5;
// Rows are joined by a line unless they are further apart than this many of their own intervals.
const MAX_RECORD_GAP = 1.5;
const MAX_MEAN_GAP = 2;

/**
 * Return the API's series as columns, with empty rows wherever it has a gap between `since` and `until`.
 *
 * The empty rows break the measured lines, and carry the predicted lines across the gap.
 */
export function toRows(series, [since, until]) {
  const { step, columns } = series;
  const names = Object.keys(columns);
  const rows = Object.fromEntries(["time", ...names].map((name) => [name, []]));
  const fillerSpacing = (until - since) / FILLER_ROWS;

  function addRow(time, sourceRow) {
    rows.time.push(time);
    for (const name of names) {
      rows[name].push(columns[name][sourceRow] ?? null);
    }
  }

  function addFillers(from, to) {
    for (let time = from + Math.min(fillerSpacing, (to - from) / 2); time < to; time += fillerSpacing) {
      addRow(time);
    }
  }

  const times = plotTimes(series);
  const intervals = times.map((_time, row) => Math.max(step, sampleInterval(series, times, row), RECORD_INTERVAL_S));
  const maxGap = step ? MAX_MEAN_GAP : MAX_RECORD_GAP;
  let previousTime = since - 2 * fillerSpacing;
  times.forEach((time, row) => {
    if (row === 0 || time - previousTime > maxGap * Math.max(intervals[row - 1], intervals[row])) {
      addFillers(previousTime, time);
    }
    addRow(time, row);
    previousTime = time;
  });
  addFillers(previousTime, until + 2 * fillerSpacing);
  return rows;
}

/** A record is drawn at its own time, and a mean at the centre of its levels. */
function plotTimes({ time, step, columns }) {
  if (!step) {
    return time.map(parseTime);
  }
  return time.map((text, row) => parseTime(text) + (columns.centre[row] ?? step / 2));
}

/** Return the seconds that a row stands for. A row with no level does not say, but its weather must still be drawn. */
function sampleInterval({ columns }, times, row) {
  if (columns.seconds[row]) {
    return columns.seconds[row];
  }
  const spacings = [times[row] - times[row - 1], times[row + 1] - times[row]].filter(Number.isFinite);
  return spacings.length ? Math.min(...spacings) : 0;
}

/**
 * Read evenly spaced `values`, the first of which is at `start`, at other `times`.
 *
 * This is Lagrange's cubic interpolation, which keeps the height of a crest that lies between two values.
 */
export function interpolate({ start, step, values }, times) {
  return times.map((time) => {
    const position = (time - start) / step;
    if (values.length < 4 || !(position >= 0 && position <= values.length - 1)) {
      return null;
    }
    const index = clamp(Math.floor(position), 1, values.length - 3);
    const t = position - index;
    const weights = [
      (-t * (t - 1) * (t - 2)) / 6,
      ((t + 1) * (t - 1) * (t - 2)) / 2,
      (-(t + 1) * t * (t - 2)) / 2,
      ((t + 1) * t * (t - 1)) / 6,
    ];
    return weights.reduce((sum, weight, offset) => sum + weight * values[index - 1 + offset], 0);
  });
}
