// Starts the page. It chooses a view from the address, and gives that view and the banners a turn each second.
//
// A view is an object with:
//   title: for the browser's tab.
//   pollers: each has `tick()` and `stop()`. The view is out of date when the first has had no response for a while.
//   draw(isOutOfDate): brings the view up to date with what its pollers hold.
//   close(): releases its charts and timers.

import { onAlarmsChanged } from "./alarms/actions.js";
import { drawBanners, setUpBanners, soundAlarms } from "./alarms/banners.js";
import { setUpSound } from "./alarms/sound.js";
import { createAlarmsView } from "./alarms/view.js";
import { DEFAULT_REFRESH_S, Poller, setRefreshSeconds } from "./common/api.js";
import { element, render } from "./common/dom.js";
import { setUpPreferences } from "./common/preferences.js";
import { enterRoute, titleRow } from "./common/routes.js";
import { formatClock, parseTime, zoneName } from "./common/time.js";
import { createEventView } from "./events/view.js";
import { createNetworkView } from "./network/view.js";
import { createStationView } from "./station/view.js";

const TICK_MS = 250; // This must match ticker.js.
const TICKS_PER_SECOND = 1000 / TICK_MS;
const OUT_OF_DATE_AFTER_S = 10;
const VIEWS = new Map([
  ["", createNetworkView],
  ["stations", createStationView],
  ["events", createEventView],
  ["alarms", createAlarmsView],
]);

const root = document.getElementById("view");
const summary = new Poller(() => "summary", DEFAULT_REFRESH_S, onSummary);
let view = null;
let visibleSince = Date.now();

function onSummary(data) {
  setRefreshSeconds(data.refresh_seconds);
  draw();
}

function openView() {
  view?.pollers.forEach((poller) => poller.stop());
  view?.close();
  root.replaceChildren();
  const { section, name, parameters } = enterRoute();
  const createView = VIEWS.get(section) ?? createMissingView;
  view = createView({ root, name, parameters, summary, redraw: draw });
  tick();
}

function createMissingView() {
  root.append(titleRow("There is no such page"));
  return { title: "", pollers: [], draw() {}, close() {} };
}

/** A refusal, such as that of a mistyped station, shows that the host is there. */
function isUnanswered(poller) {
  const isRefused = [400, 404].includes(poller?.error?.status);
  return Boolean(poller) && poller.age > OUT_OF_DATE_AFTER_S && !isRefused;
}

function draw() {
  // A hidden tab polls only the summary. When it comes back its view is old, but not because the host is lost.
  const viewIsWatched = !document.hidden && Date.now() - visibleSince > 1000 * OUT_OF_DATE_AFTER_S;
  const watchedPollers = viewIsWatched ? [summary, view.pollers[0]] : [summary];
  const lostPoller = watchedPollers.find(isUnanswered);
  const alarmTitle = drawBanners(summary, lostPoller);
  document.title = [alarmTitle, view.title, "Marigraph"].filter(Boolean).join(" · ");
  if (document.hidden) {
    return;
  }
  const isOutOfDate = Boolean(lostPoller) || isUnanswered(view.pollers[0]);
  document.body.classList.toggle("out-of-date", isOutOfDate);
  drawHeader(isOutOfDate);
  view.draw(isOutOfDate);
}

function drawHeader(isOutOfDate) {
  const standing = summary.data?.standing;
  render(document.getElementById("alarms-link"), "Alarms", standing > 0 && element("b.count", standing));
  render(document.getElementById("contact"), contactStatus(isOutOfDate));
  render(document.getElementById("version"), summary.data?.version);
}

function contactStatus(isOutOfDate) {
  if (isOutOfDate || summary.data?.fault) {
    return element("span.pulse.off", "Not live");
  }
  if (!summary.data) {
    return element("span.pulse.off", "Connecting");
  }
  const { stations, counts, time } = summary.data;
  if (counts.unknown === stations - counts.archive) {
    return element("span.pulse.off", "No gauge on watch");
  }
  const now = parseTime(time) + summary.age;
  const zone = element("span.zone", ` ${zoneName(now)}`);
  return element("span.pulse", `Live ${formatClock(now, { withSeconds: true })}`, zone);
}

function poll() {
  summary.tick();
  if (!document.hidden) {
    view.pollers.forEach((poller) => poller.tick());
  }
}

function tick() {
  poll();
  draw();
}

function startTicker() {
  let ticks = 0;
  const onTick = () => {
    ticks += 1;
    if (ticks % TICKS_PER_SECOND === 0) {
      soundAlarms(); // This is first, so that no error in drawing can silence an alarm.
      tick();
    } else {
      poll();
    }
  };
  // The content security policy lets a worker start only from an address that this named policy has made.
  const rules = { createScriptURL: () => "ticker.js" };
  const policy = globalThis.trustedTypes?.createPolicy("ticker", rules) ?? rules;
  const worker = new Worker(policy.createScriptURL(""));
  worker.onmessage = onTick;
  worker.onerror = () => setInterval(onTick, TICK_MS);
  // Browsers do not put a tab to sleep while it holds a lock.
  navigator.locks?.request("awake", { mode: "shared" }, () => new Promise(() => {}));
}

history.scrollRestoration = "manual"; // The list restores its own position, once its rows have come.
setUpPreferences(openView);
setUpSound();
setUpBanners();
onAlarmsChanged(() => {
  summary.refresh();
  view.pollers.forEach((poller) => poller.refresh?.());
  draw();
});
openView();
startTicker();
addEventListener("hashchange", () => {
  openView();
  scrollTo(0, 0);
  root.focus({ preventScroll: true });
});
document.addEventListener("visibilitychange", () => {
  visibleSince = Date.now();
  tick();
});
