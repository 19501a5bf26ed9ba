// An event's table: each station's arrival, height and period, beside its de-tided trace.

import { dismissButton } from "../alarms/actions.js";
import { describeState } from "../alarms/lists.js";
import { alarmTone, formatWaveHeight } from "../common/conditions.js";
import { element } from "../common/dom.js";
import { NO_VALUE, formatDuration, formatNumber } from "../common/format.js";
import { stationLink } from "../common/routes.js";
import { formatClock, parseTime, zoneName } from "../common/time.js";
import { TraceStack } from "./traces.js";

/** Return the table of `arrivals`, which are some or all of the event's, followed by its neighbours. */
export function eventTable(event, arrivals, traceWidthPx) {
  const stack = new TraceStack(event, traceWidthPx);
  const tallest = Math.max(...arrivals.map((arrival) => arrival.height ?? 0));
  const zone = zoneName(parseTime(event.onset));
  const heading = (name, ...content) => element(`th.${name}`, { scope: "col" }, ...content);
  const headings = element(
    "tr",
    heading("name", "Station"),
    heading("height", "Height"),
    heading("arrival", `Arrival, ${zone}`),
    heading("period", "Period"),
    heading("wave", element("span.visually-hidden", "Level minus the tide"), stack.axis()),
    heading("action", element("span.visually-hidden", "Action")),
  );
  return element(
    "table.arrivals",
    element("thead", headings),
    element(
      "tbody",
      arrivals.map((arrival) => arrivalRow(arrival, stack, tallest)),
      event.neighbours.map((neighbour) => neighbourRow(neighbour, stack)),
    ),
  );
}

function nameCell(name, note) {
  const link = element("a", { href: stationLink(name), "data-key": `event station ${name}` }, name);
  return element("th.name", { scope: "row" }, link, note);
}

function unknownNote(reason) {
  return reason && element("small.unknown", { title: reason }, "? unknown now");
}

function stateNote(alarm) {
  if (alarm.end) {
    return element("small", { title: describeState(alarm) }, alarm.state === "dismissed" ? "dismissed" : "ended");
  }
  return element("small", alarm.maintenance ? "during maintenance" : alarm.agreement);
}

function arrivalRow(arrival, stack, tallest) {
  const { alarm, height, period } = arrival;
  const barPercent = tallest ? (100 * (height ?? 0)) / tallest : 0;
  const bar = element("svg.bar-chart", { "aria-hidden": "true" }, element("rect", { width: `${barPercent}%` }));
  return element(
    `tr.${alarm.state === "dismissed" ? "archive" : alarmTone(alarm)}`,
    nameCell(arrival.station, unknownNote(arrival.unknown) || stateNote(alarm)),
    element("td.height", formatWaveHeight(arrival), bar),
    element("td.arrival", formatClock(parseTime(arrival.arrival))),
    element("td.period", period ? formatDuration(period) : NO_VALUE),
    element("td.wave", stack.trace(arrival)),
    element("td.action", dismissButton(alarm)),
  );
}

function neighbourRow(neighbour, stack) {
  const distance = element("small", `${formatNumber(neighbour.distance_km, 0, "km")} away`);
  return element(
    "tr.neighbour.archive",
    nameCell(neighbour.station, unknownNote(neighbour.unknown) || distance),
    element("td.verdict", { colspan: 3 }, neighbour.unknown ? "Could miss the wave" : "No alert"),
    element("td.wave", stack.trace(neighbour)),
  );
}
