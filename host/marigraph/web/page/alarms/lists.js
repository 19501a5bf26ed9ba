// Lists of alarms and of notifications, for the page of alarms and for a station's page.

import { alarmTone, badge } from "../common/conditions.js";
import { element } from "../common/dom.js";
import { formatLabel } from "../common/format.js";
import { eventLink, stationLink } from "../common/routes.js";
import { formatDateTime, formatNearTime, localiseTimes, parseTime } from "../common/time.js";
import { acknowledgeButton, dismissButton } from "./actions.js";

/** Return an alarm's state, with who changed it, when and why. */
export function describeState(alarm) {
  if (alarm.state === "active") {
    return "Not yet acknowledged.";
  }
  const verb = { acknowledged: "Acknowledged", dismissed: "Dismissed as false", ended: "Ended" }[alarm.state];
  const author = alarm.state === "ended" ? "" : ` by ${alarm.changed_by}`;
  const reason = alarm.reason ? `: ${alarm.reason.replace(/\.$/, "")}` : "";
  return `${verb}${author}, ${formatNearTime(parseTime(alarm.changed_at))}${reason}.`;
}

export function alarmItem(alarm) {
  const stationHref = alarm.station && stationLink(alarm.station);
  const href = alarm.event ? eventLink(alarm.event) : stationHref;
  const isStanding = !alarm.end || alarm.needs_acknowledgement;
  const onset = `${alarm.kind === "forecast" ? "Expected" : "Since"} ${formatNearTime(parseTime(alarm.onset))}.`;
  return element(
    `li.${isStanding ? alarmTone(alarm) : "archive"}`,
    element(
      "div",
      element("strong", href ? element("a", { href, "data-key": `alarm ${alarm.id}` }, alarm.title) : alarm.title),
      element("p", localiseTimes(alarm.text), alarm.agreement && ` Seen by ${alarm.agreement}.`),
      element("small", `${onset} ${describeState(alarm)}`),
    ),
    element(
      "div.actions",
      (!alarm.end || alarm.period) && dismissButton(alarm),
      alarm.needs_acknowledgement &&
        acknowledgeButton({ [alarm.id]: alarm.revision }, { "data-key": `acknowledge ${alarm.id}` }),
    ),
  );
}

export function notificationItem(notification) {
  const failed = notification.deliveries.filter((delivery) => delivery.state !== "delivered");
  const channels = failed.map((delivery) => `${delivery.channel} (${formatLabel(delivery.state)})`).join(", ");
  return element(
    "li",
    element("small", formatDateTime(parseTime(notification.time))),
    element("strong", localiseTimes(notification.title)),
    element("p.lines", localiseTimes(notification.body)),
    notification.undelivered && element("p", badge("unknown", "Not delivered"), ` ${channels}`),
    !notification.deliveries.length && element("small", "No notification channel takes this."),
  );
}
