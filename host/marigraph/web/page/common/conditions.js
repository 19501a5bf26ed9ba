// A station's condition and level, as the list, the map and its own page all show them.

import { element } from "./dom.js";
import { NO_BREAK_SPACE, NO_VALUE, formatMetres, formatNumber } from "./format.js";

export const FLAG_SUSPECT = 3;
export const FLAG_REJECTED = 4;
// Each condition has a symbol of its own, so that colour is never the only difference.
export const CONDITIONS = {
  alert: { label: "Wave alert", symbol: "▲" },
  crossed: { label: "Past threshold", symbol: "◆" },
  unknown: { label: "Unknown", symbol: "?" },
  expected: { label: "Crossing forecast", symbol: "◇" },
  trouble: { label: "Gauge trouble", symbol: "!" },
  calm: { label: "Calm", symbol: "✓" },
  archive: { label: "History only", symbol: "·" },
};
const WAVES = {
  alert: { label: "Tsunami alert", symbol: "▲" },
  unusual: { label: "Unusual wave", symbol: "△" },
  exercise: { label: "EXERCISE", symbol: "△" },
};
// The condition "unknown" tells of these faults itself, and sooner than their alarms do.
const FAULTS_IN_CONDITION = ["silent", "blind", "unarmed", "maintenance"];
const BOUND_SYMBOLS = { at_least: "≥", at_most: "≤" };
const STEADY_M_PER_HOUR = 0.02;

/** Return the CSS class that gives the colour of an alarm, an event or a banner. */
export function alarmTone({ exercise, severity }) {
  if (exercise) {
    return "exercise";
  }
  return { tsunami: "alert", warning: "unusual", notice: "trouble" }[severity];
}

/** Return the CSS class that gives a station's colour. An exercise never hides a threshold that is really passed. */
export function stationTone({ condition, wave }) {
  return wave && condition !== "crossed" ? alarmTone(wave) : condition;
}

export function badge(tone, label, symbol) {
  return element(`span.badge.${tone}`, symbol && element("b", { "aria-hidden": "true" }, symbol), label);
}

/** Return a station's badges: its wave alarm, its condition, and whether it is unknown besides. */
export function stationBadges({ condition, wave, unknown }) {
  const badges = [];
  if (wave) {
    const tone = alarmTone(wave);
    badges.push(badge(tone, WAVES[tone].label, WAVES[tone].symbol));
  }
  const conditions = wave && ["alert", "calm"].includes(condition) ? [] : [condition];
  if (unknown && condition !== "unknown") {
    conditions.push("unknown");
  }
  return [...badges, ...conditions.map((name) => badge(name, CONDITIONS[name].label, CONDITIONS[name].symbol))];
}

/** Return the station as it is known `seconds` after its response. Out of contact with the host, nothing is calm. */
export function ageStation(station, seconds, isOutOfDate) {
  const aged = { ...station, age: station.age == null ? null : station.age + Math.floor(seconds) };
  if (!isOutOfDate || station.condition === "archive") {
    return aged;
  }
  const stale = { ...aged, stale: true, unknown: true, trend: null, smallest_wave: null };
  if (station.condition === "alert" || station.condition === "crossed") {
    return stale;
  }
  return { ...stale, condition: "unknown", alert: null, why: "This page is out of contact with the host." };
}

/** Return the faults that the station's `why` does not already tell of. */
export function otherFaults(station) {
  const isTold = (fault) => fault.text === station.why || (station.unknown && FAULTS_IN_CONDITION.includes(fault.kind));
  return station.troubles.filter((fault) => !isTold(fault));
}

export function formatLevel({ level, reason }) {
  if (level == null) {
    return NO_VALUE;
  }
  return [BOUND_SYMBOLS[reason], formatMetres(level)].filter(Boolean).join(NO_BREAK_SPACE);
}

export function formatTrend({ trend }) {
  if (trend == null) {
    return NO_VALUE;
  }
  if (Math.abs(trend) < STEADY_M_PER_HOUR) {
    return "→ steady";
  }
  return `${trend > 0 ? "↗" : "↘"} ${formatNumber(trend, 2, "m/h", { signed: true })}`;
}

/** A height is only a lower bound until the water has turned twice, and whenever it has gone off the scale. */
export function formatWaveHeight({ height, period, at_least: atLeast }) {
  if (height == null) {
    return NO_VALUE;
  }
  return (atLeast || !period ? `≥${NO_BREAK_SPACE}` : "") + formatMetres(height);
}
