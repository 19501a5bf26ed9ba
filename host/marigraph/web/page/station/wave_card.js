// An alert's wave with the tide taken out, and its photographs: the present alert's, or a past one's when chosen.

import { dismissButton } from "../alarms/actions.js";
import { describeState } from "../alarms/lists.js";
import { markEmpty, markTime, markZero } from "../charts/marks.js";
import { createPlot, paddedRange } from "../charts/plot.js";
import { Poller, apiUrl, queryString, stationPath } from "../common/api.js";
import { alarmTone, badge, formatWaveHeight } from "../common/conditions.js";
import { caption, element, factList, render } from "../common/dom.js";
import { explainTrigger } from "../common/explanations.js";
import { SECONDS_PER_MINUTE, formatDuration, formatMetres, formatNumber } from "../common/format.js";
import { eventLink } from "../common/routes.js";
import { formatClock, formatNearTime, parseTime, zoneName } from "../common/time.js";

const POLL_S = 4;
const MIN_RANGE_M = 0.2;
const MIN_LEAD_IN_S = 5 * SECONDS_PER_MINUTE;

/** `getStation()` returns the station's last response, and `getNow()` the time by its clock. */
export function createWaveCard(name, getStation, getNow, redraw) {
  const poller = new Poller(wavePath, POLL_S, onWave);
  const heading = element("div.title");
  const figures = element("div");
  const chartBox = element("div");
  const photographBox = element("div.photograph");
  const notes = element("div");
  const node = element(
    "section.card.wave-card",
    { hidden: "hidden", tabindex: -1 },
    heading,
    element("div.beside", figures, chartBox, photographBox),
    notes,
  );
  let chosenOnset = null;
  let chosenPhotograph = null;
  let chart = null;

  function wavePath() {
    if (chosenOnset) {
      return stationPath(name, `/wave${queryString({ onset: chosenOnset })}`);
    }
    const station = getStation();
    const alarm = station?.wave && station.alarms.find((each) => each.id === station.wave.id);
    return alarm && stationPath(name, `/wave${queryString({ onset: alarm.onset, drills: alarm.exercise })}`);
  }

  function getPeriod() {
    const { arrival, ended, time, alarm } = poller.data;
    const lastTime = parseTime(time.at(-1) ?? ended ?? arrival);
    const end = ended || alarm.exercise ? lastTime : Math.max(getNow(), lastTime);
    const leadIn = Math.max(MIN_LEAD_IN_S, 0.2 * (end - parseTime(arrival)));
    const start = Math.max(parseTime(arrival) - leadIn, parseTime(time[0]) ?? -Infinity);
    return [start, end + 0.02 * (end - start) + 10];
  }

  function paintMarks(painted) {
    if (painted.scales.y.min == null) {
      markEmpty(painted, "No records of this wave have come");
      return;
    }
    markZero(painted);
    markTime(painted, parseTime(poller.data.arrival), "arrival");
  }

  function onWave(wave) {
    redraw();
    if (!wave || node.hidden) {
      return;
    }
    const describe = (row) => chart.data[1][row] != null && formatMetres(chart.data[1][row], { signed: true });
    chart ??= createPlot(chartBox, {
      lines: [{ label: "Level minus the tide", colour: "level", width: 2, describe }],
      getPeriod,
      getRange: (low, high) => paddedRange(Math.min(low, -high), Math.max(high, -low), MIN_RANGE_M),
      decimals: 1,
      hooks: { draw: [paintMarks] },
    });
    chart.setData([wave.time.map(parseTime), wave.departure]);
  }

  function choosePhotograph(id) {
    chosenPhotograph = id;
    draw();
  }

  function draw() {
    const wave = poller.data;
    node.hidden = !wave || poller.dataPath !== wavePath();
    if (node.hidden) {
      return;
    }
    node.className = `card wave-card ${alarmTone(wave.alarm)}`;
    const title = `${wave.ended ? "A past wave" : "The wave"}, with the tide taken out `;
    render(
      heading,
      element("h2", title, wave.alarm.exercise && badge("exercise", "EXERCISE")),
      element(
        "div.actions",
        wave.alarm.event && element("a", { href: eventLink(wave.alarm.event) }, "The whole event"),
        dismissButton(wave.alarm),
        chosenOnset && element("button", { onclick: () => choose(null) }, "Close"),
      ),
    );
    render(figures, waveFigures(wave, getNow()));
    render(photographBox, photographs(name, wave.photographs, chosenPhotograph, choosePhotograph));
    render(notes, describeAlarm(wave.alarm));
  }

  /** Show the alert with this onset, or with null the present one. */
  async function choose(onset) {
    chosenOnset = onset;
    await poller.refresh();
    redraw();
    if (onset) {
      node.focus();
    }
  }

  return { node, poller, draw, choose, close: () => chart?.close() };
}

function waveFigures(wave, now) {
  const figure = (value, note) => [element("strong", value), element("small", note)];
  const arrival = parseTime(wave.arrival);
  const sinceArrival = !wave.alarm.exercise && `${formatDuration(Math.max(now - arrival, 0))} ago`;
  const signed = { signed: true };
  const range =
    wave.crest != null && `from ${formatNumber(wave.trough, 2, "", signed)} to ${formatMetres(wave.crest, signed)}`;
  const period = wave.period
    ? figure(formatDuration(wave.period), "from crest to crest")
    : figure("not yet known", "the water must turn twice");
  return factList([
    ["Arrival", figure(formatNearTime(arrival), sinceArrival)],
    ["Height", figure(formatWaveHeight(wave), wave.at_least ? "it went off the sensor's scale" : range)],
    ["Period", period],
  ]);
}

function describeAlarm(alarm) {
  return caption(
    alarm.agreement && `Seen by ${alarm.agreement}. `,
    alarm.trigger && `${explainTrigger(alarm.trigger)} `,
    alarm.maintenance && "It came during maintenance. ",
    describeState(alarm),
  );
}

/** Show the chosen photograph, or else the first, which is the one that shows what raised the alert. */
function photographs(name, list, chosenId, choose) {
  if (!list.length) {
    return null;
  }
  const shown = list.find((photograph) => photograph.id === chosenId) ?? list[0];
  const src = apiUrl(stationPath(name, `/photographs/${shown.id}`));
  const shownTime = parseTime(shown.time);
  const buttons = list.map((photograph) => {
    const attributes = { "aria-pressed": String(photograph === shown), onclick: () => choose(photograph.id) };
    return element("button.link", attributes, formatClock(parseTime(photograph.time)));
  });
  const image = element("img", { src, alt: `The gauge's photograph at ${formatNearTime(shownTime)}` });
  return [
    element("a", { href: src, target: "_blank" }, image),
    element("p.caption", buttons, element("span", zoneName(shownTime))),
  ];
}
