// One station's page.

import { Poller, stationPath } from "../common/api.js";
import { ageStation } from "../common/conditions.js";
import { element, render } from "../common/dom.js";
import { SECONDS_PER_HOUR } from "../common/format.js";
import { titleRow } from "../common/routes.js";
import { parseTime } from "../common/time.js";
import { alertsCard, forecastCard, gaugeCard, historyCard, notificationsCard, scoresCard } from "./cards.js";
import { createPeriodCharts } from "./period_charts.js";
import { showWholeRecord } from "./period_controls.js";
import { stationHeading, stationTiles } from "./tiles.js";
import { createTrendCard } from "./trend_card.js";
import { createWaveCard } from "./wave_card.js";
import { PRESETS } from "./zoom.js";

const POLL_S = { station: 2, alerts: 30, forecast: 20, scores: 300, notifications: 30, history: 60 };
const SHORT_PRESETS = ["10 min", "1 h", "6 h", "24 h"];

export function createStationView({ root, name, parameters, redraw }) {
  const poll = (route, seconds, onData = redraw) => new Poller(() => stationPath(name, route), seconds, onData);
  const pollers = {
    station: poll("", POLL_S.station, onStation),
    alerts: poll("/alerts", POLL_S.alerts),
    forecast: poll("/forecast", POLL_S.forecast, () => charts.showData()),
    scores: poll("/scores", POLL_S.scores),
    notifications: poll("/notices", POLL_S.notifications),
    history: poll("/history", POLL_S.history),
  };
  // This is the gauge's clock, which in a simulation is far from this device's.
  const getNow = () => parseTime(pollers.station.data.now) + pollers.station.age;
  const charts = createPeriodCharts(name, parameters, pollers, getNow);
  const wave = createWaveCard(name, () => pollers.station.data, getNow, redraw);
  const trend = createTrendCard(name);
  const heading = element("div.headline");
  const tiles = element("dl.tiles");
  const cards = element("div.columns");
  const body = element("div.station", { hidden: "hidden" }, tiles, wave.node, charts.nodes, cards, trend.node);
  root.append(heading, body);
  let previousState = null;

  function onStation(station) {
    redraw();
    const isFirstResponse = previousState == null;
    const state = `${station.condition} ${station.alert} ${station.wave?.id}`;
    if (isFirstResponse && !String(parameters)) {
      chooseOpeningPeriod(station);
    }
    // What the slower pollers hold changes with the condition, so they do not wait for their turn.
    if (state !== previousState) {
      const affected = isFirstResponse ? [wave.poller] : [wave.poller, pollers.alerts, pollers.notifications];
      affected.forEach((poller) => poller.refresh());
    }
    previousState = state;
  }

  function chooseOpeningPeriod(station) {
    if (station.condition === "archive" && station.last) {
      showWholeRecord(charts.zoom, station);
    } else if (station.condition === "alert") {
      charts.zoom.follow(PRESETS["6 h"]);
    } else {
      // A new gauge has no forecast, and its few records would be a speck in a view of four days.
      const history = getNow() - (parseTime(station.first) ?? getNow());
      const fitting = SHORT_PRESETS.find((label) => history <= PRESETS[label].before);
      if (fitting && !station.next_high_water) {
        charts.zoom.follow(PRESETS[fitting]);
      }
    }
  }

  function showPastWave({ onset, ended }) {
    charts.zoom.show(parseTime(onset) - SECONDS_PER_HOUR, (parseTime(ended) ?? getNow()) + SECONDS_PER_HOUR / 2);
    wave.choose(onset);
  }

  function draw(isOutOfDate) {
    const { data, error, age } = pollers.station;
    body.hidden = !data;
    if (!data) {
      render(heading, titleRow(name), element("p", error?.message ?? "Loading"));
      return;
    }
    const station = ageStation(data, age, isOutOfDate);
    render(heading, stationHeading(station));
    render(tiles, stationTiles(station, getNow()));
    wave.draw();
    charts.draw(station);
    render(
      cards,
      pollers.forecast.answeredAt && forecastCard(name, pollers.forecast.data, getNow()),
      pollers.scores.data && scoresCard(pollers.scores.data),
      pollers.alerts.data && alertsCard(pollers.alerts.data, showPastWave),
      gaugeCard(station),
      pollers.history.data && historyCard(pollers.history.data),
      pollers.notifications.data && notificationsCard(pollers.notifications.data),
    );
  }

  function close() {
    charts.close();
    wave.close();
    trend.close();
  }

  const allPollers = [...Object.values(pollers), wave.poller, ...charts.pollers, trend.poller];
  return { title: name, pollers: allPollers, draw, close };
}
