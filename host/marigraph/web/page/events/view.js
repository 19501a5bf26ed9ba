// The page of one event, present or past.

import { alarmItem } from "../alarms/lists.js";
import { element, render } from "../common/dom.js";
import { titleRow } from "../common/routes.js";
import { formatDateTime, parseTime } from "../common/time.js";
import { createEventPanel } from "./panel.js";

export function createEventView({ root, name, redraw }) {
  const panel = createEventPanel(() => name || "0", redraw);
  const [poller] = panel.pollers;
  const heading = element("div.headline");
  const alarmCard = element("section.card");
  root.append(heading, panel.node, alarmCard);

  function draw() {
    const event = poller.data;
    panel.node.hidden = !event;
    alarmCard.hidden = !event;
    if (!event) {
      const isRefused = [400, 404].includes(poller.error?.status);
      const message = isRefused ? "There is no such event." : poller.error?.message;
      render(heading, titleRow(`Event ${name}`), element("p", message ?? "Loading"));
      return;
    }
    const title = `${event.exercise ? "Exercise" : "Event"} of ${formatDateTime(parseTime(event.onset))}`;
    render(heading, titleRow(title, !event.is_open && element("span", "It is over.")));
    panel.draw();
    const alarms = event.arrivals.map((arrival) => alarmItem(arrival.alarm));
    render(alarmCard, element("h2", "Its alarms"), element("ol.alarm-list", alarms));
  }

  return { title: `Event ${name}`, pollers: panel.pollers, draw, close: panel.close };
}
