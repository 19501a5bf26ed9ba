// The table of stations. On a phone the style sheet turns each row into a card.

import { formatLevel, formatTrend, otherFaults, stationBadges, stationTone } from "../common/conditions.js";
import { element, tableHead } from "../common/dom.js";
import { NO_VALUE, formatDuration, formatMetres } from "../common/format.js";
import { stationLink } from "../common/routes.js";
import { formatNearTime, parseTime } from "../common/time.js";

const HEADINGS = [
  ...["Station", "Condition", "Level", "15-min trend", "Last 24 h"],
  ...["Alert", "Detects from", "Last record", "Next high water"],
];

/** `sparklines` maps each station's name to its Sparkline. */
export function stationTable(stations, sparklines) {
  const rows = stations.map((station) => stationRow(station, sparklines.get(station.station)));
  return element("table.stations", tableHead(HEADINGS), element("tbody", rows));
}

function stationRow(station, sparkline) {
  const name = station.station;
  return element(
    `tr.${stationTone(station)}.${station.stale ? "stale" : ""}`,
    { "data-station": name },
    element(
      "th.name",
      { scope: "row" },
      element("a", { href: stationLink(name), "data-key": name }, name),
      station.simulated && element("small", " simulated"),
    ),
    element("td.state", stationBadges(station)),
    element("td.level", formatLevel(station)),
    element("td.trend", formatTrend(station)),
    element("td.day", sparkline.draw()),
    element("td.scale", describeAlertLevel(station)),
    element("td.detects", formatMetres(station.smallest_wave)),
    element("td.age", station.age == null ? "never" : `${formatDuration(station.age)} ago`),
    element("td.high", describeHighWater(station)),
    station.condition !== "calm" && element("td.why", station.why, describeOtherFaults(station)),
  );
}

function describeAlertLevel({ alert, condition }) {
  if (alert != null) {
    return `${alert} of 10`;
  }
  return condition === "archive" ? NO_VALUE : "unknown";
}

function describeHighWater({ next_high_water: highWater, now }) {
  if (!highWater) {
    return NO_VALUE;
  }
  const time = formatNearTime(parseTime(highWater.time), parseTime(now));
  return [time, element("span", ` ${formatMetres(highWater.level)}`)];
}

function describeOtherFaults(station) {
  const [first, ...rest] = otherFaults(station);
  return first && element("span", ` ${first.text}`, rest.length > 0 && ` And ${rest.length} more.`);
}
