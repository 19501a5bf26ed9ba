// Numbers and times as people read them. Times are Unix seconds.

import { inUtc } from "./preferences.js";

export const [MINUTE, HOUR, DAY, YEAR] = [60, 3600, 86400, 31557600];
export const NONE = "–";
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const WEEKDAYS = "Sun Mon Tue Wed Thu Fri Sat".split(" ");
const POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW".split(" ");

export const seconds = (stamp) => (stamp ? Date.parse(stamp) / 1000 : null);
export const iso = (time) => new Date(Math.round(time) * 1000).toISOString().replace(".000", "");

export function number(value, decimals = 0, unit = "", signed = false) {
  if (value == null) return NONE;
  const digits = Math.abs(value).toFixed(decimals);
  const sign = Number(digits) === 0 ? "" : value < 0 ? "−" : signed ? "+" : "";
  return sign + digits + (unit && `\u00a0${unit}`);
}

export const metres = (value, signed = false) => number(value, 2, "m", signed);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const compass = (degrees) => POINTS[Math.round(degrees / 22.5) % 16];
export const words = (label) => label.replaceAll("_", " ");

export function duration(length) {
  const whole = Math.round(Math.abs(length));
  if (whole < 90) return `${whole}\u00a0s`;
  const minutes = Math.round(whole / MINUTE);
  if (minutes < 90) return `${minutes}\u00a0min`;
  if (whole < 10 * HOUR && minutes % 60) return `${Math.floor(minutes / 60)}\u00a0h ${minutes % 60}\u00a0min`;
  if (whole < 2 * DAY) return `${Math.round(whole / HOUR)}\u00a0h`;
  return whole < 2 * YEAR ? `${Math.round(whole / DAY)}\u00a0days` : `${Math.round(whole / YEAR)}\u00a0years`;
}

/** A date whose UTC fields read as the chosen zone's. */
function shifted(time) {
  const date = new Date(time * 1000);
  return inUtc() ? date : new Date(date - date.getTimezoneOffset() * 60000);
}

export const zone = () => (inUtc() ? "UTC" : "local");
export const clock = (time, exact = false) =>
  shifted(time)
    .toISOString()
    .slice(11, exact ? 19 : 16);
export const weekday = (time) => `${WEEKDAYS[shifted(time).getUTCDay()]} ${clock(time)}`;

export function moment(time, exact = false) {
  const date = shifted(time);
  return `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]} ${date.getUTCFullYear()}, ${clock(time, exact)}`;
}

/** With its day, unless that is today. */
export function lately(time) {
  const today = shifted(time).getUTCDate() === shifted(Date.now() / 1000).getUTCDate();
  return `${today && Math.abs(time - Date.now() / 1000) < DAY ? clock(time) : moment(time)} ${zone()}`;
}
