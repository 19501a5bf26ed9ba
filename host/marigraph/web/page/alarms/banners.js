// The banners at the top of every view, and their sound. The host decides what is an alarm; this only shows it.
//
// The one exception is the loss of the host or its broker, of which no alarm could reach the page.

import { alarmTone } from "../common/conditions.js";
import { element, render } from "../common/dom.js";
import { formatCount, formatDuration } from "../common/format.js";
import { ALARMS_LINK, eventLink, stationLink } from "../common/routes.js";
import { formatNearTime, parseTime } from "../common/time.js";
import { acknowledgeButton, silencedBecause } from "./actions.js";
import { play } from "./sound.js";

const CHIME_EVERY_S = 3;
const CHIME_WHEN_CUT_OFF_FOR_S = 60; // A restart of the host takes less than this.
const MAX_NAMED_STATIONS = 3;
const SHORTCUT_KEY = "a";

const container = document.getElementById("banners");
let currentSound = null;
let secondsSounded = 0;
let lastHeardAt = Date.now(); // This is the last time, in Unix milliseconds, when an alarm could have come.
let cutOffIsSilenced = false;

/** Make one key move the focus to Acknowledge from anywhere. It takes a second key to press it. */
export function setUpBanners() {
  addEventListener("keydown", (event) => {
    if (event.repeat && event.target.matches(".acknowledge")) {
      event.preventDefault(); // A key that is held down must not acknowledge the next alarm too.
    }
    const isTyping = event.target.matches("input, textarea");
    if (event.key.toLowerCase() === SHORTCUT_KEY && !isTyping && !(event.ctrlKey || event.metaKey || event.altKey)) {
      container.querySelector("button")?.focus({ preventScroll: true });
    }
  });
}

/** Play the present sound, if there is one. Call this each second. */
export function soundAlarms() {
  secondsSounded += 1;
  if (currentSound === "siren" || (currentSound && secondsSounded % CHIME_EVERY_S === 0)) {
    play(currentSound);
  }
}

/**
 * Draw the banners, and return a headline for the browser's tab.
 *
 * `summary` is the summary's poller. `lostPoller` is one that has had no response for too long, if there is one.
 */
export function drawBanners(summary, lostPoller) {
  const { banners = [], troubles = [], fault } = summary.data ?? {};
  const sounding = banners.filter((banner) => banner.sound && !silencedBecause(banner.unacknowledged));
  const loudest = sounding.find((banner) => banner.sound === "siren") ?? sounding[0];
  const cutOffSounds = followContact(summary);
  currentSound = loudest?.sound ?? (cutOffSounds ? "chime" : null);

  // So that banners never cover a phone's screen, only the worst and the one that is sounding are shown in full.
  const shown = [...new Set([banners[0], loudest].filter(Boolean))];
  const withButton = loudest ?? shown[0];
  render(
    container,
    shown.map((banner) => alarmBanner(banner, banner === withButton)),
    moreAlarms(banners.filter((banner) => !shown.includes(banner))),
    (lostPoller || fault) && cutOffBanner(lostPoller, fault, cutOffSounds),
  );
  const withoutBanner = troubles.filter((trouble) => !banners.some((banner) => banner.key === trouble.kind));
  render(
    document.getElementById("host-faults"),
    withoutBanner.map((trouble) => element("div.banner.note", element("p", trouble.text))),
  );

  const title = headline(withButton, Boolean(lostPoller || fault));
  render(document.getElementById("announcement"), title, withButton && newsOf(withButton) && `. ${newsOf(withButton)}`);
  return title;
}

/** Return whether the page has been unable to learn of alarms for long enough to sound. */
function followContact(summary) {
  if (summary.answeredAt > lastHeardAt && !summary.data.fault) {
    lastHeardAt = summary.answeredAt;
    cutOffIsSilenced = false;
  }
  return Date.now() - lastHeardAt > 1000 * CHIME_WHEN_CUT_OFF_FOR_S && !cutOffIsSilenced;
}

function isWaiting(banner) {
  return Object.keys(banner.unacknowledged).length > 0;
}

function titleOf(banner) {
  return banner.is_open ? banner.title : `Ended: ${banner.title}`;
}

function headline(banner, isCutOff) {
  const parts = [isCutOff && "NOT LIVE"];
  if (banner) {
    parts.unshift(isWaiting(banner) ? titleOf(banner) : `${titleOf(banner)} (acknowledged)`);
  }
  return parts.filter(Boolean).join(" · ");
}

/** Name the stations that wait for an acknowledgement, if others in the banner have had theirs. */
function newsOf({ stations, unacknowledged_stations: waiting }) {
  if (!waiting.length || waiting.length === stations.length) {
    return "";
  }
  const unnamed = waiting.length - MAX_NAMED_STATIONS;
  return `New: ${waiting.slice(0, MAX_NAMED_STATIONS).join(", ")}${unnamed > 0 ? ` and ${unnamed} more` : ""}.`;
}

function linkOf(banner) {
  if (banner.event) {
    return eventLink(banner.event);
  }
  return banner.stations.length === 1 ? stationLink(banner.stations[0]) : ALARMS_LINK;
}

function alarmBanner(banner, mayHaveButton) {
  const hasButton = mayHaveButton && isWaiting(banner);
  const failure = silencedBecause(banner.unacknowledged);
  const text = element(
    "p",
    element("a.heading", { href: linkOf(banner), "data-key": `link ${banner.key}` }, titleOf(banner)),
    element("strong", newsOf(banner)),
    element("span.detail", `${banner.text} Raised at ${formatNearTime(parseTime(banner.onset))}.`),
    failure && element("strong", `Not acknowledged, and silenced only on this page. ${failure}`),
  );
  const attributes = { "data-key": `acknowledge ${banner.key}`, "aria-keyshortcuts": SHORTCUT_KEY };
  return element(
    `div.banner.${alarmTone(banner)}.${hasButton ? "waiting" : "compact"}.${banner.is_open ? "" : "ended"}`,
    text,
    hasButton && acknowledgeButton(banner.unacknowledged, attributes),
    !isWaiting(banner) && element("small", "Acknowledged"),
  );
}

function moreAlarms(banners) {
  if (!banners.length) {
    return null;
  }
  const rest = banners.length > 1 ? `, and ${formatCount(banners.length - 1, "other alarm")}` : "";
  const link = element("a", { href: ALARMS_LINK, "data-key": "more" }, `Also: ${titleOf(banners[0])}${rest}`);
  return element(`div.banner.more.${alarmTone(banners[0])}`, link);
}

function cutOffBanner(lostPoller, fault, isSounding) {
  const silence = () => {
    cutOffIsSilenced = true;
  };
  return element(
    "div.banner.cut-off",
    element(
      "p",
      element("strong.heading", lostPoller ? "NOT LIVE" : "NO GAUGE CAN BE HEARD"),
      element("span", lostPoller ? describeLoss(lostPoller) : fault),
    ),
    isSounding && element("button", { "data-key": "silence", onclick: silence }, "Silence"),
  );
}

function describeLoss(poller) {
  const cause = poller.error?.message ?? "The host does not answer.";
  const age = poller.answeredAt ? ` What you see is ${formatDuration(poller.age)} old.` : "";
  return `${cause}${age} An alert may not show here. Still trying.`;
}
