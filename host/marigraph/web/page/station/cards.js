// The foot of a station's page: what is coming, how good such forecasts were, what has happened, and the gauge itself.

import { notificationItem } from "../alarms/lists.js";
import { stationPath } from "../common/api.js";
import { caption, card, element, factList, scrollBox, table } from "../common/dom.js";
import { downloadLink } from "../common/downloads.js";
import {
  NO_VALUE,
  SECONDS_PER_HOUR,
  formatDuration,
  formatLabel,
  formatMetres,
  formatNumber,
  formatPercent,
} from "../common/format.js";
import { stationLink } from "../common/routes.js";
import { formatDateTime, formatNearTime, localiseTimes, parseTime } from "../common/time.js";

const SHOWN_LEADS_H = [1, 3, 6, 12, 24, 48, 72];
const SHOWN_WATERS = 6;
const OLD_FORECAST_S = 3 * SECONDS_PER_HOUR;

export function forecastCard(name, forecast, now) {
  const title = "High and low waters";
  if (!forecast) {
    return card(title, caption("No forecast yet. The first comes after about 13 hours of levels."));
  }
  const issued = parseTime(forecast.issued);
  const coming = forecast.waters.filter((water) => parseTime(water.time) > now).slice(0, SHOWN_WATERS);
  const rows = coming.map((water) => [
    water.kind === "high" ? "▲ High" : "▽ Low",
    formatNearTime(parseTime(water.time)),
    formatMetres(water.level),
    `${formatNumber(water.lower, 2)} to ${formatNumber(water.upper, 2)}`,
  ]);
  const neighbours = (forecast.neighbours ?? []).map((neighbour, index) => [
    index > 0 && ", ",
    element("a", { href: stationLink(neighbour) }, neighbour),
  ]);
  return card(
    title,
    rows.length ? table(["Water", "Time", "Level", "90% band"], rows) : caption("The forecast holds no more."),
    factList([["Neighbours used", neighbours.length > 0 && neighbours]]),
    caption(
      element("strong", now - issued > OLD_FORECAST_S && `This forecast is ${formatDuration(now - issued)} old. `),
      `Issued ${formatDateTime(issued)}. ${forecast.notes.join(" ")} `,
      downloadLink(stationPath(name, "/forecast.csv"), "Download the forecast"),
    ),
  );
}

export function scoresCard(scores) {
  const title = "How good past forecasts were";
  if (!scores.length) {
    return card(title, caption("No forecast has come due yet."));
  }
  const rows = scores
    .filter((score) => SHOWN_LEADS_H.includes(score.lead_h) || score === scores.at(-1))
    .map((score) => [
      `${score.lead_h} h`,
      formatNumber(100 * score.rmse, 1, "cm"),
      formatNumber(100 * score.bias, 1, "cm", { signed: true }),
      formatPercent(score.in_band),
      score.forecasts,
    ]);
  return card(
    title,
    table(["Ahead", "RMS error", "Bias", "In band", "Count"], rows),
    caption("The last 30 days, against what came. The band should hold 90%."),
  );
}

/** `showWave` is called with the alert whose onset is clicked. */
export function alertsCard(alerts, showWave) {
  const rows = alerts.map((alert) => {
    const attributes = { "data-key": alert.onset, title: "Show this wave", onclick: () => showWave(alert) };
    return [
      [element("button.link", attributes, formatDateTime(parseTime(alert.onset))), alertNote(alert.alarm)],
      describeLength(alert),
      `${alert.alert} of 10`,
      describePeak(alert),
    ];
  });
  const list = scrollBox("Alerts", table(["Onset", "Lasted", "Alert", "Peak"], rows));
  return card("Alert history", alerts.length ? list : caption("There has been no alert."));
}

function alertNote(alarm) {
  const notes = [alarm.exercise && "EXERCISE", alarm.state === "dismissed" && "dismissed as false"].filter(Boolean);
  return notes.length > 0 && element("small.block", notes.join(", "));
}

function describeLength({ onset, ended }) {
  return ended ? formatDuration(parseTime(ended) - parseTime(onset)) : element("strong.urgent", "still on");
}

function describePeak({ peak, alarm }) {
  if (peak == null) {
    return NO_VALUE;
  }
  return (alarm.at_least ? "beyond " : "") + formatMetres(peak, { signed: true });
}

export function gaugeCard(station) {
  const { setup, step, latitude, longitude, first } = station;
  const health = station.health ?? {};
  const reading = (value, decimals, unit, scale = 1) => value != null && formatNumber(scale * value, decimals, unit);
  const urgent = (text) => element("strong.urgent", text);
  const faults = Object.entries(health.faults ?? {}).map(([part, text]) => [
    `Fault: ${formatLabel(part)}`,
    urgent(text),
  ]);
  return card(
    station.stale && station.health ? "The gauge, when last heard" : "The gauge",
    factList([
      ...faults,
      ["Unsettled step", step && urgent(describeStep(step))],
      ["Smallest wave detected", reading(station.smallest_wave, 2, "m")],
      ["Uncertainty of the level", reading(station.latest?.uncertainty, 0, "mm", 1000)],
      ["Echoes from the water", health.echo_share != null && formatPercent(health.echo_share)],
      ["Age of the weather", health.weather_age != null && formatDuration(health.weather_age)],
      ["Follows the air by", reading(health.temperature_error, 1, "mm/°C", 1000)],
      ["Battery", reading(health.battery_volts, 1, "V")],
      ["Solar panel", reading(health.panel_volts, 1, "V")],
      ["Power supply", health.under_voltage != null && (health.under_voltage ? "under voltage" : "good")],
      ["Processor", reading(health.cpu_temperature, 0, "°C")],
      ["Free disk", reading(health.disk_free_mb, 1, "GB", 0.001)],
      ["Clock", health.clock],
      ["Sensor", setup && `${formatNumber(setup.sensor_height, 3, "m")} up, ${setup.compensation} compensation`],
      ["Datum", station.datum ?? "not named"],
      ["Bench mark", station.bench_mark],
      ["Position", latitude != null && longitude != null && describePosition(latitude, longitude)],
      ["Records since", first && formatDateTime(parseTime(first))],
      ["Version", station.version],
    ]),
  );
}

function describeStep({ size, since }) {
  const when = since ? ` at ${formatNearTime(parseTime(since))}` : "";
  return `The level jumped by ${formatMetres(size, { signed: true })}${when}. Levels are suspect until it is settled.`;
}

function describePosition(latitude, longitude) {
  const north = `${Math.abs(latitude).toFixed(3)}° ${latitude < 0 ? "S" : "N"}`;
  const east = `${Math.abs(longitude).toFixed(3)}° ${longitude < 0 ? "W" : "E"}`;
  return `${north}, ${east}`;
}

/** `history` holds visits, levellings, moves, corrections and the like, newest first. */
export function historyCard(history) {
  const items = history.map((entry) => {
    const time = entry.time ? formatDateTime(parseTime(entry.time)) : "Undated";
    return element(
      "li",
      element("small", [time, formatLabel(entry.category), entry.author].filter(Boolean).join(" · ")),
      element("p", localiseTimes(entry.summary)),
      entry.note && element("p", element("q", entry.note)),
    );
  });
  const list = scrollBox("History", element("ol.log", items));
  return card("Station history", items.length ? list : caption("Nothing has been logged."));
}

export function notificationsCard(notifications) {
  const list = scrollBox("Notifications", element("ol.log", notifications.map(notificationItem)));
  return card("Notifications", notifications.length ? list : caption("There has been nothing to tell."));
}
