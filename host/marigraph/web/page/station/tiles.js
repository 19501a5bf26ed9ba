// The top of a station's page: its condition, and the few numbers that matter now.

import { SAID_ALREADY, badge, levelText, trendText } from "../conditions.js";
import { h } from "../dom.js";
import { MINUTE, NONE, duration, lately, metres, moment, percent, seconds, weekday, words, zone } from "../format.js";

export function heading(station) {
  const off = seconds(station.now) - Date.now() / 1000;
  const troubles = station.troubles.filter((each) => each.text !== station.why && !SAID_ALREADY.includes(each.kind));
  return [
    h(
      "div.title",
      h("a.back", { href: "#/", "data-key": "back" }, "← All stations"),
      h("h1", station.station),
      badge(station.condition),
    ),
    // The banner tells of an alert, unless there is more to say.
    (station.condition !== "alert" || station.stale || station.level == null) &&
      h(`p.why.${station.condition}`, station.why),
    troubles.map((each) => h("p.why.trouble", each.text, h("small", ` Since ${lately(seconds(each.since))}.`))),
    !station.stale &&
      Math.abs(off) > 5 * MINUTE &&
      h(
        "p.why",
        `The gauge's clock is ${duration(off)} ${off > 0 ? "ahead of" : "behind"} this device's. Times here are the gauge's.`,
      ),
  ];
}

export function tiles(station, now) {
  const { stale, age, alert, alert_state: state, next_high_water: high, flag, reason } = station;
  const doubt = flag === 3 && `suspect: ${words(reason ?? "reading")}`;
  const levelNote =
    station.level == null ? "no level" : stale ? "last known, and out of date" : doubt || movement(station);
  return [
    tile("Level", levelText(station), levelNote, stale ? "stale" : "first"),
    alert == null
      ? tile("Alert", "Unknown", "the gauge cannot raise it", station.condition === "archive" ? "" : "unknown")
      : tile(
          "Alert",
          `${alert} of 10`,
          station.condition === "alert" ? raised(state) : "armed; raised above 2",
          station.condition === "alert" ? "alert" : "",
        ),
    tile(
      "Last record",
      age == null ? "never" : `${duration(age)} ago`,
      station.latest &&
        (station.latest.time ? `${moment(seconds(station.latest.time), true)}` : "the gauge's clock is not set"),
      stale && station.condition !== "archive" ? "unknown" : "",
    ),
    high
      ? tile(
          "Next high water",
          `${weekday(seconds(high.time))}`,
          `${metres(high.level)} in ${duration(seconds(high.time) - now)} (${zone()})`,
        )
      : tile("Next high water", NONE, "no forecast of it"),
    Object.entries(station.thresholds).map(([name, each]) => threshold(name, each, station)),
  ];
}

function tile(name, value, note, tone = "") {
  return h(`div.card.tile.${tone}`, h("dt", name), h("dd", h("strong", value), h("small", note)));
}

function movement(station) {
  if (station.condition === "alert") return "tide and wave together";
  return station.trend == null ? "no trend yet" : trendText(station);
}

function raised(state) {
  return state?.raised && state.onset ? `raised at ${lately(seconds(state.onset))}` : "raised";
}

function threshold(name, { side, level, crossed, since, expected, outlook }, station) {
  const title = `${name}, ${side} ${metres(level)}`;
  if (crossed) return tile(title, "Passed", `since ${lately(seconds(since))}`, "crossed");
  const chance =
    outlook && (outlook.chance < 0.01 ? "under 1%" : outlook.chance > 0.99 ? "over 99%" : percent(outlook.chance));
  const note = station.condition === "alert" ? "the wave is not forecast" : chance && `${chance} chance in 72 h`;
  if (expected)
    return tile(title, outlook.time ? weekday(seconds(outlook.time)) : "Forecast", `forecast: ${note}`, "expected");
  if (station.stale || station.level == null) return tile(title, "Unknown", note);
  const margin = (side === "above" ? 1 : -1) * (level - station.level);
  return tile(
    title,
    `${metres(Math.abs(margin))} ${margin < 0 ? "past" : "to go"}`,
    margin < 0 ? "but not yet on average" : note,
  );
}
