// The banners over every page. An alarm sounds, and stays even after it has ended, until it is acknowledged.

import { fill, h } from "./dom.js";
import { stationLink } from "./feed.js";
import { count, duration, lately, seconds } from "./format.js";
import { recall, remember } from "./preferences.js";
import { play } from "./sound.js";

const MOST_SHOWN = 3;
const WORSE_BY = 2; // levels of alert, after which an acknowledged one sounds again
const DEAF_AFTER = 60; // seconds without the host or its broker; a restart takes less
const REMEMBERED = 5000;

let alarms = [];
let hearing = Date.now(); // when an alert could last have come
let tune = null;
let beats = 0;

/** `summary` is its feed; `lost` is a feed that has had no answer for too long. Returns words for the tab's title. */
export function showAlarms(summary, lost) {
  const { alarms: present = [], ended = [], fault, troubles = [] } = summary.data ?? {};
  const acknowledged = recall("acknowledged", {});
  const isNew = (alarm) => !(alarm.id in acknowledged) || alarm.alert >= acknowledged[alarm.id] + WORSE_BY;
  follow(present, ended, isNew);
  const [alerts, crossings] = ["alert", "crossed"].map((kind) => alarms.filter((each) => each.condition === kind));
  const deaf = deafness(summary, fault);

  const button = (list) => {
    const onclick = () => {
      acknowledge(list);
      showAlarms(summary, lost);
      document.getElementById("view").focus({ preventScroll: true });
    };
    return list.some(isNew) && h("button", { "data-key": list[0].condition ?? "deaf", onclick }, "Acknowledge");
  };
  fill(
    document.getElementById("banners"),
    [alerts, crossings].map((list) => list.length > 0 && alarmBanner(list, isNew, button(list))),
    (lost || fault) && h("div.banner.lost", lost ? lostText(lost) : faultText(fault), button(deaf)),
    troubles.map((each) => each.kind !== "broker" && h("div.banner.note", h("p", h("strong", "Host: "), each.text))),
  );

  const unacknowledged = [...alarms, ...deaf].filter(isNew);
  const urgent = unacknowledged.some((alarm) => alarm.condition === "alert" && !alarm.missed);
  tune = urgent ? "alert" : unacknowledged.length ? "attention" : null;
  const worst = alerts[0] ?? crossings[0];
  const title = worst ? `${heading(worst)} at ${worst.station}` : lost || fault ? "NOT LIVE" : "";
  fill(document.getElementById("spoken"), title);
  return title;
}

/** Call this each second. */
export function sound() {
  if (tune === "alert" || (tune && beats++ % 3 === 0)) play(tune);
}

function follow(present, ended, isNew) {
  const ids = new Set(present.map((alarm) => alarm.id));
  const inAlert = new Set(present.filter((alarm) => alarm.condition === "alert").map((alarm) => alarm.station));
  // An alert may have come and gone while the gauge, the host or this page was cut off.
  const known = new Set(alarms.map((alarm) => alarm.id));
  const missed = ended.filter((alarm) => !known.has(alarm.id)).map((alarm) => ({ ...alarm, missed: true }));
  const unseen = [...alarms, ...missed].filter(
    (alarm) => !ids.has(alarm.id) && !inAlert.has(alarm.station) && isNew(alarm),
  );
  alarms = [...present, ...unseen.map((alarm) => ({ ...alarm, ended: true }))];
}

/** An alarm of the page's own, in a list, once no alert could have reached it for a while. */
function deafness(summary, fault) {
  if (summary.answered && !fault) hearing = summary.answered;
  return Date.now() - hearing > 1000 * DEAF_AFTER ? [{ id: `deaf/${hearing}` }] : [];
}

function acknowledge(list) {
  const all = [...Object.entries(recall("acknowledged", {})), ...list.map((each) => [each.id, each.alert ?? 0])];
  remember("acknowledged", Object.fromEntries(all.slice(-REMEMBERED)));
}

function heading({ condition, ended }) {
  if (condition === "alert") return ended ? "Ended: tsunami alert" : "TSUNAMI ALERT";
  return ended ? "Earlier: threshold passed" : "Threshold passed";
}

function alarmBanner(list, isNew, button) {
  const line = (alarm) =>
    h(
      "p",
      h(
        "strong",
        `${heading(alarm)} at `,
        h("a", { href: stationLink(alarm.station), "data-key": alarm.id }, alarm.station),
      ),
      h(
        "span",
        !alarm.ended && `${alarm.why} `,
        alarm.since && `${alarm.ended ? "It began at" : "Since"} ${lately(seconds(alarm.since))}.`,
      ),
    );
  const shown = [...list.filter(isNew), ...list.filter((each) => !isNew(each))].slice(0, MOST_SHOWN);
  const more = list.length - shown.length;
  return h(
    `div.banner.${list[0].condition}.${button ? "sounding" : "acknowledged"}`,
    h("div", shown.map(line), more > 0 && h("p", h("a", { href: "#/" }, `and ${count(more, "more station")}`))),
    button || h("small", "Acknowledged"),
  );
}

function lostText(feed) {
  const since = feed.answered ? `What you see is ${duration(feed.age)} old, and an` : "An";
  const cause = feed.error?.text ?? "The host does not answer.";
  return h("p", h("strong", "NOT LIVE"), h("span", `${cause} ${since} alert may not show here. Still trying.`));
}

function faultText(fault) {
  return h("p", h("strong", "NO GAUGE CAN BE HEARD"), h("span", fault));
}
