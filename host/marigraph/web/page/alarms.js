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

const alarms = new Map();
let deafSince = null;
let beats = 0;

/** `summary` is the feed. With `lost`, some of what is shown is out of date. Returns words for the tab's title. */
export function showAlarms(summary, lost) {
  const { fault, troubles = [] } = summary.data ?? {};
  deafSince =
    lost?.feed === summary || fault ? (deafSince ?? (fault ? Date.now() : Date.now() - 1000 * summary.age)) : null;
  const acknowledged = recall("acknowledged", {});
  const isNew = (alarm) => !(alarm.id in acknowledged) || alarm.alert >= acknowledged[alarm.id] + WORSE_BY;
  follow(summary.data?.alarms ?? [], isNew);

  const acknowledge = (list) => () => {
    const all = [...Object.entries(recall("acknowledged", {})), ...list.map((each) => [each.id, each.alert ?? 0])];
    remember("acknowledged", Object.fromEntries(all.slice(-REMEMBERED)));
    showAlarms(summary, lost);
    document.getElementById("view").focus({ preventScroll: true });
  };
  const button = (key, list) =>
    list.length > 0 && h("button", { "data-key": key, onclick: acknowledge(list) }, "Acknowledge");
  const deaf =
    deafSince && Date.now() - deafSince > 1000 * DEAF_AFTER ? [{ id: `deaf/${deafSince}` }].filter(isNew) : [];
  const groups = ["alert", "crossed"].map((kind) => [
    kind,
    [...alarms.values()].filter((each) => each.condition === kind),
  ]);
  fill(
    document.getElementById("banners"),
    groups.map(([kind, list]) => list.length > 0 && alarmBanner(kind, list, isNew, button(kind, list.filter(isNew)))),
    (lost || fault) && h("div.banner.lost", lost ? lostText(lost) : faultText(fault), button("deaf", deaf)),
    troubles.map((each) => each.kind !== "broker" && h("div.banner.note", h("p", h("strong", "Host: "), each.text))),
  );

  const fresh = [...alarms.values()].filter(isNew);
  const worst = groups.flatMap(([, list]) => list).find((each) => isNew(each) || !each.ended);
  const title = worst ? `${heading(worst)} at ${worst.station}` : lost || fault ? "NOT LIVE" : "";
  fill(document.getElementById("spoken"), title);
  return {
    title,
    tune: fresh.some((each) => each.condition === "alert") ? "alert" : fresh.length + deaf.length ? "attention" : null,
  };
}

/** Call this each second. */
export function sound(tune) {
  if (tune === "alert" || (tune && beats++ % 3 === 0)) play(tune);
}

function follow(present, isNew) {
  const ids = new Set(present.map((alarm) => alarm.id));
  const inAlert = new Set(present.filter((alarm) => alarm.condition === "alert").map((alarm) => alarm.station));
  const over = [...alarms.values()].filter(
    (alarm) => !ids.has(alarm.id) && !inAlert.has(alarm.station) && isNew(alarm),
  );
  alarms.clear();
  for (const alarm of [...present, ...over.map((each) => ({ ...each, ended: true }))]) alarms.set(alarm.id, alarm);
}

function heading({ condition, ended }) {
  if (condition === "alert") return ended ? "Ended: tsunami alert" : "TSUNAMI ALERT";
  return ended ? "Earlier: threshold passed" : "Threshold passed";
}

function alarmBanner(kind, list, isNew, button) {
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
    `div.banner.${kind}.${button ? "sounding" : "acknowledged"}`,
    h("div", shown.map(line), more > 0 && h("p", h("a", { href: "#/" }, `and ${count(more, "more station")}`))),
    button || h("small", "Acknowledged"),
  );
}

function lostText({ feed }) {
  const since = feed.answered ? `What you see is ${duration(feed.age)} old, and an` : "An";
  const cause = feed.error?.text ?? "The host does not answer.";
  return h("p", h("strong", "NOT LIVE"), h("span", `${cause} ${since} alert may not show here. Still trying.`));
}

function faultText(fault) {
  return h("p", h("strong", "NO GAUGE CAN BE HEARD"), h("span", fault));
}
