// A station's condition and level, as the overview and its own page both show them.

import { h } from "./dom.js";
import { NONE, metres, number } from "./format.js";

// Each has a sign of its own, so that colour is never the only difference.
export const CONDITIONS = {
  alert: { label: "Tsunami alert", sign: "▲" },
  crossed: { label: "Past threshold", sign: "◆" },
  unknown: { label: "Unknown", sign: "?" },
  expected: { label: "Crossing forecast", sign: "◇" },
  trouble: { label: "Gauge trouble", sign: "!" },
  calm: { label: "Calm", sign: "✓" },
  archive: { label: "History only", sign: "·" },
};
export const SAID_ALREADY = ["silent", "blind"]; // troubles that the condition itself tells of, and sooner
const STEADY = 0.02; // metres an hour

export function badge(condition) {
  const { label, sign } = CONDITIONS[condition];
  return h(`span.badge.${condition}`, h("b", { "aria-hidden": "true" }, sign), label);
}

/** The station as it is known `age` seconds after its answer. Out of contact, nothing is calm. */
export function aged(station, age, lost) {
  const older = { ...station, age: station.age == null ? null : station.age + Math.floor(age) };
  if (!lost || station.condition === "archive") return older;
  const stale = { ...older, stale: true, trend: null };
  if (station.condition === "alert" || station.condition === "crossed") return stale;
  return { ...stale, condition: "unknown", alert: null, why: "This page is out of contact with the host." };
}

export function levelText({ level, reason }) {
  return level == null ? NONE : ({ at_least: "≥\u00a0", at_most: "≤\u00a0" }[reason] ?? "") + metres(level);
}

export function trendText({ trend }) {
  if (trend == null) return NONE;
  return Math.abs(trend) < STEADY ? "→ steady" : `${trend > 0 ? "↗" : "↘"} ${number(trend, 2, "m/h", true)}`;
}
