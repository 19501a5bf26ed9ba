// Records, tide and forecast come at different times. A chart needs them in the same rows.

import { seconds } from "../format.js";

const FILLERS = 500; // rows across an empty chart, on which the tide and the forecast are drawn

/** The series, with empty rows wherever it has a gap. They break its lines, and carry the others across. */
export function asRows({ time, step, columns }, [since, until]) {
  const names = Object.keys(columns);
  const rows = Object.fromEntries(["time", ...names].map((name) => [name, []]));
  const spacing = (until - since) / FILLERS;
  const add = (at, i) => {
    rows.time.push(at);
    for (const name of names) rows[name].push(columns[name][i] ?? null);
  };
  const fillUp = (from, to) => {
    for (let at = from + Math.min(spacing, (to - from) / 2); at < to; at += spacing) add(at);
  };
  let [last, reach] = [since - 2 * spacing, 0];
  time.forEach((stamp, i) => {
    // A mean belongs at the middle of its levels, and a record at its own time.
    const at = seconds(stamp) + (step ? (columns.centre[i] ?? step / 2) : 0);
    const lasts = Math.max(step, columns.seconds[i], 5);
    if (at - last > (step ? 2 : 1.5) * Math.max(reach, lasts) || !i) fillUp(last, at);
    add(at, i);
    [last, reach] = [at, lasts];
  });
  fillUp(last, until + 2 * spacing);
  return rows;
}

/** Evenly spaced values, read at other times along a cubic, which keeps the height of a crest between two. */
export function resample(stamps, values, times) {
  const [first, n] = [seconds(stamps[0]), values.length];
  const step = (seconds(stamps.at(-1)) - first) / (n - 1);
  return times.map((time) => {
    const place = (time - first) / step;
    if (n < 4 || !(place >= 0 && place <= n - 1)) return null;
    const i = Math.min(Math.max(Math.floor(place), 1), n - 3);
    const [t, a, b, c, d] = [place - i, ...values.slice(i - 1, i + 3)];
    return (t * (t - 1) * ((t + 1) * d - (t - 2) * a)) / 6 + ((t + 1) * (t - 2) * ((t - 1) * b - t * c)) / 2;
  });
}
