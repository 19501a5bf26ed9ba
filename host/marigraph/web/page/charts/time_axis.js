// The ticks of a time axis, in the chosen zone. uPlot's own are wrong near the device's change to summer time.

import { SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE, SECONDS_PER_YEAR } from "../common/format.js";
import { MONTHS, WEEKDAYS, formatClock, fromWallClock, toWallClock, zoneOffset } from "../common/time.js";

const SECONDS_PER_MONTH = SECONDS_PER_YEAR / 12;
const STEPS_S = [
  ...[5, 10, 15, 30],
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * SECONDS_PER_MINUTE),
  ...[1, 2, 3, 6, 12].map((hours) => hours * SECONDS_PER_HOUR),
  ...[1, 2, 4, 7, 14].map((days) => days * SECONDS_PER_DAY),
  ...[1, 2, 3, 6].map((months) => months * SECONDS_PER_MONTH),
  ...[1, 2, 5, 10, 20, 50, 100].map((years) => years * SECONDS_PER_YEAR),
];

/**
 * Return at most about `maxCount` ticks at round times from `since` to `until`, in Unix seconds.
 *
 * Each has a `time` and a `label`. Its `context` is the day or the year, where that differs from the tick before.
 */
export function timeTicks(since, until, maxCount) {
  const step = STEPS_S.find((candidate) => (until - since) / candidate <= maxCount) ?? STEPS_S.at(-1);
  const candidates = step < SECONDS_PER_MONTH ? evenTimes(since, until, step) : monthStarts(since, until, step);
  const times = candidates.filter((time) => time >= since && time <= until);
  return times.map((time, index) => {
    const context = contextOf(time, step);
    const isRepeated = index > 0 && context === contextOf(times[index - 1], step);
    return { time, label: labelOf(time, step), context: isRepeated ? "" : context };
  });
}

function evenTimes(since, until, step) {
  const offset = zoneOffset(since);
  const times = [];
  for (let wall = Math.floor((since + offset) / step) * step; wall <= until + offset + step; wall += step) {
    // Short steps stay evenly spaced through a change of offset. Long ones stay at round hours of the wall clock.
    times.push(step <= SECONDS_PER_HOUR ? wall - offset : fromWallClock(1000 * wall));
  }
  return times;
}

function monthStarts(since, until, step) {
  const monthsPerStep = Math.round(step / SECONDS_PER_MONTH);
  const firstMonth = Math.floor((12 * toWallClock(since).getUTCFullYear()) / monthsPerStep) * monthsPerStep;
  const lastMonth = 12 * (toWallClock(until).getUTCFullYear() + 1);
  const times = [];
  for (let month = firstMonth; month <= lastMonth; month += monthsPerStep) {
    times.push(fromWallClock(Date.UTC(Math.floor(month / 12), month % 12, 1)));
  }
  return times;
}

function labelOf(time, step) {
  const date = toWallClock(time);
  if (step >= SECONDS_PER_YEAR) {
    return String(date.getUTCFullYear());
  }
  if (step >= SECONDS_PER_MONTH) {
    return MONTHS[date.getUTCMonth()];
  }
  if (step >= SECONDS_PER_DAY) {
    return `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]}`;
  }
  return formatClock(time, { withSeconds: step < SECONDS_PER_MINUTE });
}

function contextOf(time, step) {
  const date = toWallClock(time);
  if (step >= SECONDS_PER_YEAR) {
    return "";
  }
  if (step >= SECONDS_PER_DAY) {
    return String(date.getUTCFullYear());
  }
  return `${WEEKDAYS[date.getUTCDay()]} ${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]}`;
}
