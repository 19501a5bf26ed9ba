// Numbers and lengths of time as people read them.

export const SECONDS_PER_MINUTE = 60;
export const SECONDS_PER_HOUR = 3600;
export const SECONDS_PER_DAY = 86_400;
export const SECONDS_PER_YEAR = 31_557_600;

export const NO_VALUE = "–";
export const NO_BREAK_SPACE = "\u00a0";
const COMPASS_POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split(" ");

export function formatNumber(value, decimals = 0, unit = "", { signed = false } = {}) {
  if (value == null) {
    return NO_VALUE;
  }
  const digits = Math.abs(value).toFixed(decimals);
  const plus = signed ? "+" : "";
  const sign = value < 0 ? "−" : plus;
  const number = Number(digits) === 0 ? digits : sign + digits;
  return unit ? number + NO_BREAK_SPACE + unit : number;
}

export function formatMetres(value, options) {
  return formatNumber(value, 2, "m", options);
}

export function formatPercent(fraction) {
  return `${Math.round(100 * fraction)}%`;
}

/** Return a count with its noun, as in "1 gauge" and "2,000 gauges". */
export function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatCompassPoint(degrees) {
  const degreesPerPoint = 360 / COMPASS_POINTS.length;
  return COMPASS_POINTS[Math.round(degrees / degreesPerPoint) % COMPASS_POINTS.length];
}

/** Turn a name such as "no_echo" into words. */
export function formatLabel(label) {
  return label.replaceAll("_", " ");
}

export function formatDuration(signedSeconds) {
  const seconds = Math.round(Math.abs(signedSeconds));
  const minutes = Math.round(seconds / SECONDS_PER_MINUTE);
  if (seconds < 90) {
    return formatNumber(seconds, 0, "s");
  }
  if (minutes < 90) {
    return formatNumber(minutes, 0, "min");
  }
  if (seconds < 10 * SECONDS_PER_HOUR && minutes % 60) {
    return `${formatNumber(Math.floor(minutes / 60), 0, "h")} ${formatNumber(minutes % 60, 0, "min")}`;
  }
  if (seconds < 2 * SECONDS_PER_DAY) {
    return formatNumber(seconds / SECONDS_PER_HOUR, 0, "h");
  }
  if (seconds < 2 * SECONDS_PER_YEAR) {
    return formatNumber(seconds / SECONDS_PER_DAY, 0, "days");
  }
  return formatNumber(seconds / SECONDS_PER_YEAR, 0, "years");
}

export function clamp(value, lowest, highest) {
  return Math.min(Math.max(value, lowest), highest);
}
