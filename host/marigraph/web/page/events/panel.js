// The picture of one event: its main figures, the map, and the table with the traces. With no event it is the map.

import { Poller } from "../common/api.js";
import { alarmTone, badge, formatWaveHeight } from "../common/conditions.js";
import { caption, element, render } from "../common/dom.js";
import { downloadLink } from "../common/downloads.js";
import { formatCount, formatDuration, formatNumber } from "../common/format.js";
import { eventLink } from "../common/routes.js";
import { formatNearTime, parseTime } from "../common/time.js";
import { createMap } from "../network/map.js";
import { eventTable } from "./table.js";

const POLL_S = 3;
const TRACE_FRACTION = 0.55; // The traces take about this much of the table's width.

/** `getEventId()` returns the event to show, if there is one. With `maxRows`, only the highest waves are listed. */
export function createEventPanel(getEventId, redraw, { maxRows = Infinity } = {}) {
  const getPath = () => getEventId() && `events/${encodeURIComponent(getEventId())}`;
  const poller = new Poller(getPath, POLL_S, redraw);
  const map = createMap(redraw);
  const figures = element("dl.figures");
  const tableBox = element("div.event-table");
  const node = element("section.card.situation", { "aria-label": "Situation" }, figures, map.node, tableBox);
  let drawnEvent;

  function currentEvent() {
    return getPath() && poller.dataPath === getPath() ? poller.data : null;
  }

  function draw() {
    const event = currentEvent();
    if (event !== drawnEvent) {
      drawnEvent = event;
      node.className = `card situation ${event ? `event ${alarmTone(event)}` : ""}`;
      render(figures, event && mainFigures(event));
      render(tableBox, event && tableWithCaption(event, maxRows, TRACE_FRACTION * tableBox.clientWidth));
    }
    map.draw(event);
  }

  /** Return whether the panel has its final height. */
  function isLoaded() {
    return Boolean(map.poller.data) && (!getPath() || Boolean(currentEvent()));
  }

  return { node, pollers: [poller, map.poller], draw, isLoaded, close: map.close };
}

function figure(selector, name, value, note) {
  return element(selector, element("dt", name), element("dd", element("strong", value), element("small", note)));
}

function highestFirst(arrivals) {
  return [...arrivals].sort((a, b) => (b.height ?? 0) - (a.height ?? 0));
}

function mainFigures(event) {
  const undismissed = event.arrivals.filter((arrival) => arrival.alarm.state !== "dismissed");
  const counted = undismissed.length ? undismissed : event.arrivals;
  const [highest] = highestFirst(counted);
  const now = parseTime(event.until);
  const firstArrival = parseTime(counted[0].arrival);
  const sinceArrival = event.is_open ? `, ${formatDuration(now - firstArrival)} ago` : "";
  const showTime = (time) => formatNearTime(time, event.is_open ? now : undefined);
  const { earthquake } = event;
  return [
    figure(
      "div.lead",
      ["Highest wave ", exerciseBadge(event)],
      formatWaveHeight(highest),
      `at ${highest.station}, trough to crest`,
    ),
    figure("div", "Seen by", formatCount(counted.length, "gauge"), describeAgreement(event, undismissed)),
    figure("div", "First arrival", showTime(firstArrival), `at ${counted[0].station}${sinceArrival}`),
    earthquake &&
      figure(
        "div",
        "Likely source ★",
        `M ${formatNumber(earthquake.magnitude, 1)}`,
        `${showTime(parseTime(earthquake.time))}, ${earthquake.place}`,
      ),
  ];
}

function exerciseBadge(event) {
  return event.exercise && badge("exercise", "EXERCISE");
}

function describeAgreement(event, undismissed) {
  if (!undismissed.length) {
    return "dismissed as false";
  }
  return event.confirmed ? "confirmed by neighbours" : "not confirmed";
}

function tableWithCaption(event, maxRows, traceWidthPx) {
  const highest = new Set(highestFirst(event.arrivals).slice(0, maxRows));
  const shown = event.arrivals.filter((arrival) => highest.has(arrival));
  const allLink = element("a", { href: eventLink(event.id) }, `Show all ${event.arrivals.length} stations`);
  return [
    eventTable(event, shown, traceWidthPx),
    caption(
      shown.length < event.arrivals.length && [`These are the ${shown.length} highest. `, allLink, ". "],
      "Height is from trough to crest. Each trace has the tide taken out, and its own scale. ",
      downloadLink(`events/${event.id}/table.csv`, "Download the table"),
    ),
  ];
}
