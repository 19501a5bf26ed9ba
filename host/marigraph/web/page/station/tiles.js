// The top of a station's page: its condition, and the few numbers that matter now.

import {
  FLAG_SUSPECT,
  formatLevel,
  formatTrend,
  otherFaults,
  stationBadges,
  stationTone,
} from "../common/conditions.js";
import { element } from "../common/dom.js";
import { explainSuspect } from "../common/explanations.js";
import {
  NO_VALUE,
  SECONDS_PER_MINUTE,
  formatDuration,
  formatMetres,
  formatNumber,
  formatPercent,
} from "../common/format.js";
import { titleRow } from "../common/routes.js";
import { formatDateTime, formatNearTime, localiseTimes, parseTime } from "../common/time.js";

const NOTABLE_CLOCK_OFFSET_S = 5 * SECONDS_PER_MINUTE;

export function stationHeading(station) {
  const faultLine = (fault) =>
    element(
      "p.why.trouble",
      localiseTimes(fault.text),
      element("small", ` Since ${formatNearTime(parseTime(fault.since))}.`),
    );
  // The wave's own card tells of an alert, unless there is more to say.
  const showsWhy = station.condition !== "alert" || station.unknown;
  return [
    titleRow(station.station, stationBadges(station), station.simulated && element("span", "A simulated gauge")),
    showsWhy && element(`p.why.${station.condition}`, station.why),
    otherFaults(station).map(faultLine),
    clockNote(station),
  ];
}

function clockNote(station) {
  const offset = parseTime(station.now) - Date.now() / 1000;
  if (station.stale || Math.abs(offset) <= NOTABLE_CLOCK_OFFSET_S) {
    return null;
  }
  const difference = `${formatDuration(offset)} ${offset > 0 ? "ahead of" : "behind"}`;
  return element("p.why", `The gauge's clock is ${difference} this device's. Times here are the gauge's.`);
}

/** `now` is by the gauge's clock. */
export function stationTiles(station, now) {
  const hasGauge = station.condition !== "archive";
  return [
    tile("Level", formatLevel(station), describeLevel(station), station.stale ? "stale" : "first"),
    hasGauge && alertTile(station),
    lastRecordTile(station),
    highWaterTile(station.next_high_water, now),
    Object.entries(station.thresholds).map(([name, threshold]) => thresholdTile(name, threshold, station)),
  ];
}

function tile(name, value, note, tone = "") {
  const content = element("dd", element("strong", value), element("small", note));
  return element(`div.card.tile.${tone}`, element("dt", name), content);
}

function describeLevel(station) {
  if (station.level == null) {
    return "no level";
  }
  if (station.stale) {
    return "last known, and out of date";
  }
  const uncertainty = station.latest.uncertainty;
  const prefix = uncertainty == null ? "" : `± ${formatNumber(1000 * uncertainty, 0, "mm")}, `;
  if (station.flag === FLAG_SUSPECT) {
    return prefix + explainSuspect(station.reason);
  }
  if (station.condition === "alert") {
    return `${prefix}tide and wave together`;
  }
  return prefix + (station.trend == null ? "no trend yet" : formatTrend(station));
}

function alertTile(station) {
  if (station.alert == null) {
    return tile("Alert", "Unknown", "the gauge could miss a wave", "unknown");
  }
  const level = `${station.alert} of 10`;
  if (station.condition === "alert") {
    const alarm = station.alarms.find((each) => each.id === station.wave.id);
    return tile("Alert", level, `raised at ${formatNearTime(parseTime(alarm.onset))}`, stationTone(station));
  }
  const smallest = station.smallest_wave;
  return tile("Alert", level, smallest == null ? "armed" : `detects waves from ${formatMetres(smallest)}`);
}

function lastRecordTile({ age, latest, stale, condition }) {
  const tone = stale && condition !== "archive" ? "unknown" : "";
  if (!latest) {
    return tile("Last record", "never", "", tone);
  }
  const time = latest.time && formatDateTime(parseTime(latest.time), { withSeconds: true });
  const value = age == null ? NO_VALUE : `${formatDuration(age)} ago`;
  return tile("Last record", value, time ?? "the gauge's clock is not set", tone);
}

function highWaterTile(highWater, now) {
  if (!highWater) {
    return tile("Next high water", NO_VALUE, "no forecast of it");
  }
  const time = parseTime(highWater.time);
  const note = `${formatMetres(highWater.level)} in ${formatDuration(time - now)}`;
  return tile("Next high water", formatNearTime(time), note);
}

function thresholdTile(name, threshold, station) {
  const title = `${name}, ${threshold.side} ${formatMetres(threshold.level)}`;
  if (threshold.crossed) {
    return tile(title, "Passed", `since ${formatNearTime(parseTime(threshold.since))}`, "crossed");
  }
  const outlook = station.condition === "alert" ? "the wave is not forecast" : describeChance(threshold.outlook);
  if (threshold.expected) {
    const time = threshold.outlook?.time;
    return tile(title, time ? formatNearTime(parseTime(time)) : "Forecast", `forecast: ${outlook}`, "expected");
  }
  if (station.stale || station.level == null) {
    return tile(title, "Unknown", outlook);
  }
  const margin = (threshold.side === "above" ? 1 : -1) * (threshold.level - station.level);
  if (margin < 0) {
    return tile(title, `${formatMetres(-margin)} past`, "but not yet on average");
  }
  return tile(title, `${formatMetres(margin)} to go`, outlook);
}

function describeChance(outlook) {
  if (!outlook) {
    return "";
  }
  if (outlook.chance < 0.01) {
    return "under 1% chance in 72 h";
  }
  return `${outlook.chance > 0.99 ? "over 99%" : formatPercent(outlook.chance)} chance in 72 h`;
}
