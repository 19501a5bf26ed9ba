// Starts the page: chooses the view from the address, and gives it and the alarms a turn each second.

import { showAlarms, sound } from "./alarms.js";
import { fill, h } from "./dom.js";
import { Feed } from "./feed.js";
import { clock, seconds, zone } from "./format.js";
import { overview } from "./overview.js";
import { offerChoices } from "./preferences.js";
import { offerSound } from "./sound.js";
import { stationView } from "./station/view.js";

const LOST_AFTER = 10; // seconds with no answer

const main = document.getElementById("view");
const summary = new Feed(() => "summary", 2, draw);
// A view has a `title`, its `feeds` (the first is the one that it stands on), `draw(lost)` and `close()`.
let view;
let shownSince = Date.now();

function open() {
  view?.feeds.forEach((feed) => feed.stop());
  view?.close();
  main.replaceChildren();
  const [, name, options] = location.hash.match(/^#\/stations\/([^?]+)\??(.*)/) ?? [];
  view = name ? stationView(main, name, new URLSearchParams(options), draw) : overview(main, summary, draw);
  tick();
}

function draw() {
  // A hidden tab asks only for the summary, so its view is old, though not for lack of a host, when it comes back.
  const watched =
    !document.hidden && Date.now() - shownSince > 1000 * LOST_AFTER && view.feeds[0].error?.status !== 404;
  const feed = [summary, ...(watched ? [view.feeds[0]] : [])].find((each) => each.age > LOST_AFTER);
  const title = showAlarms(summary, feed);
  document.title = [title, view.title, "Marigraph"].filter(Boolean).join(" · ");
  if (document.hidden) return;
  const lost = Boolean(feed) || view.feeds[0].age > LOST_AFTER;
  document.body.classList.toggle("out-of-date", lost);
  fill(document.getElementById("contact"), contact(lost || summary.data?.fault));
  fill(document.getElementById("version"), summary.data?.version);
  view.draw(lost);
}

function contact(lost) {
  if (lost) return h("span.pulse.off", "Not live");
  if (!summary.data) return h("span.pulse.off", "Connecting");
  return h("span.pulse", `Live ${clock(seconds(summary.data.time) + summary.age, true)} ${zone()}`);
}

function tick() {
  summary.tick();
  if (!document.hidden) view.feeds.forEach((feed) => feed.tick());
  draw();
}

offerChoices(open);
offerSound();
open();
addEventListener("hashchange", () => {
  open();
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
});
document.addEventListener("visibilitychange", () => {
  shownSince = Date.now();
  tick();
});
const rules = { createScriptURL: () => "ticker.js" };
const script = (globalThis.trustedTypes?.createPolicy("ticker", rules) ?? rules).createScriptURL("");
const beat = () => {
  sound(); // first, so that no fault in drawing can silence it
  tick();
};
Object.assign(new Worker(script), { onmessage: beat, onerror: () => setInterval(beat, 1000) });
// Browsers do not put a tab to sleep while it holds a lock.
navigator.locks?.request("awake", { mode: "shared" }, () => new Promise(() => {}));
