// Reads and writes times in the zone that the user has chosen. A `time` is always in Unix seconds.

import { SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE } from "./format.js";
import { usesUtc } from "./preferences.js";

export const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
export const WEEKDAYS = "Sun Mon Tue Wed Thu Fri Sat".split(" ");
const WEEKDAY_IS_CLEAR_FOR_S = 5 * SECONDS_PER_DAY;
const CLOCK_IS_CLEAR_FOR_S = 6 * SECONDS_PER_HOUR;
const TIME_WITHOUT_ZONE = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?$/;
const TIME_IN_HOST_TEXT = /(\d{4}-\d\d-\d\d) (\d\d:\d\d(?::\d\d)?) UTC/g;
const ZONE_FORMAT = new Intl.DateTimeFormat("en-GB", { timeZoneName: "short" });

/** Read an ISO 8601 time. As in the API, one that names no zone is in UTC. Returns null for no text. */
export function parseTime(text) {
  if (!text) {
    return null;
  }
  return Date.parse(TIME_WITHOUT_ZONE.test(text) ? `${text.replace(" ", "T")}Z` : text) / 1000;
}

export function toIso(time) {
  return new Date(Math.round(time) * 1000).toISOString().replace(".000", "");
}

/** Return the seconds by which the chosen zone is ahead of UTC at this time. */
export function zoneOffset(time) {
  return usesUtc() ? 0 : -SECONDS_PER_MINUTE * new Date(time * 1000).getTimezoneOffset();
}

/** Return a Date whose UTC fields read as a wall clock in the chosen zone. */
export function toWallClock(time) {
  return new Date((time + zoneOffset(time)) * 1000);
}

/** The reverse of `toWallClock`. `milliseconds` is what `Date.UTC` returns for the wall clock's fields. */
export function fromWallClock(milliseconds) {
  const wallSeconds = milliseconds / 1000;
  return wallSeconds - zoneOffset(wallSeconds - zoneOffset(wallSeconds));
}

/** Return the name of the chosen zone at this time, such as "UTC", "CET" or "GMT+11". */
export function zoneName(time = Date.now() / 1000) {
  if (usesUtc()) {
    return "UTC";
  }
  return ZONE_FORMAT.formatToParts(time * 1000).find((part) => part.type === "timeZoneName").value;
}

/** "14:05", with no zone. It is for axes and tables that name the zone once. */
export function formatClock(time, { withSeconds = false } = {}) {
  const clock = toWallClock(time).toISOString().split("T")[1];
  return clock.slice(0, withSeconds ? "00:00:00".length : "00:00".length);
}

/** "1 Mar 2026" */
export function formatDate(time) {
  const date = toWallClock(time);
  return `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]} ${date.getUTCFullYear()}`;
}

/** "1 Mar 2026, 14:05 UTC" */
export function formatDateTime(time, options) {
  return `${formatDate(time)}, ${formatClock(time, options)} ${zoneName(time)}`;
}

/** The shortest form that is clear beside `now`: "14:05 UTC" today, "Sun 14:05 UTC" this week, or else the date. */
export function formatNearTime(time, now = Date.now() / 1000) {
  if (Math.abs(time - now) > WEEKDAY_IS_CLEAR_FOR_S) {
    return formatDateTime(time);
  }
  const clock = `${formatClock(time)} ${zoneName(time)}`;
  if (Math.abs(time - now) < CLOCK_IS_CLEAR_FOR_S || formatDate(time) === formatDate(now)) {
    return clock;
  }
  return `${WEEKDAYS[toWallClock(time).getUTCDay()]} ${clock}`;
}

/** Rewrite in the chosen zone the times in one of the host's sentences, which are always in UTC. */
export function localiseTimes(text) {
  return text.replace(TIME_IN_HOST_TEXT, (written, date, clock) => {
    const time = parseTime(`${date}T${clock}`);
    return Number.isNaN(time) ? written : formatDateTime(time);
  });
}
