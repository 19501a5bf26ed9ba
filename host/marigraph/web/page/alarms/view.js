// The page of alarms: those that stand, past events, past alarms, and what people were told.

import { Poller } from "../common/api.js";
import { alarmTone } from "../common/conditions.js";
import { caption, card, element, render, scrollBox } from "../common/dom.js";
import { loadPreference, savePreference } from "../common/preferences.js";
import { eventLink, titleRow } from "../common/routes.js";
import { formatDateTime, parseTime } from "../common/time.js";
import { alarmItem, notificationItem } from "./lists.js";

const STANDING_POLL_S = 2;
const HISTORY_POLL_S = 10;

export function createAlarmsView({ root, redraw }) {
  const standing = new Poller(() => "alarms", STANDING_POLL_S, redraw);
  const history = new Poller(() => "alarms?history=true", HISTORY_POLL_S, redraw);
  const events = new Poller(() => "events", HISTORY_POLL_S, redraw);
  const notifications = new Poller(() => "notifications", HISTORY_POLL_S, redraw);
  const operator = element("input", { maxlength: 60, autocomplete: "name", value: loadPreference("operator", "") });
  operator.oninput = () => savePreference("operator", operator.value);
  const standingCard = element("section.card");
  const historyCards = element("div.columns");
  root.append(titleRow("Alarms"), standingCard, element("label", "Record my actions as ", operator), historyCards);

  function draw() {
    render(standingCard, element("h2", "Open or unacknowledged"), standingList(standing));
    const pastAlarms = history.data?.alarms.filter((alarm) => alarm.end && !alarm.needs_acknowledgement);
    render(
      historyCards,
      listCard("Events", "ol.log", events.data?.map(eventItem)),
      listCard("Past alarms", "ol.alarm-list", pastAlarms?.map(alarmItem)),
      listCard("Notifications", "ol.log", notifications.data?.map(notificationItem)),
    );
  }

  return { title: "Alarms", pollers: [standing, history, events, notifications], draw, close() {} };
}

function standingList(poller) {
  if (!poller.data) {
    return caption(poller.error?.message ?? "Loading");
  }
  const { alarms, matched } = poller.data;
  return [
    alarms.length ? element("ol.alarm-list", alarms.map(alarmItem)) : caption("There is no alarm."),
    matched > alarms.length && caption(`These are the worst ${alarms.length} of ${matched}.`),
  ];
}

function listCard(title, selector, items) {
  return items && card(title, items.length ? scrollBox(title, element(selector, items)) : caption("None so far."));
}

function eventItem(event) {
  return element(
    `li.${alarmTone(event)}`,
    element("small", formatDateTime(parseTime(event.onset)), event.is_open && ", still going on"),
    element("a", { href: eventLink(event.id), "data-key": `event ${event.id}` }, event.title),
  );
}
