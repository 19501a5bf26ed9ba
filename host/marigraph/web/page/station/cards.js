// The foot of a station's page: what is coming, how good such forecasts were, what has happened, and the gauge itself.

import { facts, h, table } from "../dom.js";
import { stationPath } from "../feed.js";
import { HOUR, NONE, duration, metres, moment, number, percent, seconds, weekday, words, zone } from "../format.js";

const LEADS = [1, 3, 6, 12, 24, 48, 72];
const OLD_FORECAST = 3 * HOUR;

const card = (title, ...content) => h("section.card", h("h2", title), ...content);
const note = (...text) => h("p.caption", ...text);
const scrolling = (label, content) => h("div.scrolling", { tabindex: 0, role: "group", "aria-label": label }, content);

export function waters(name, forecast, now) {
  if (!forecast)
    return card("High and low waters", note("No forecast yet. The first comes after about 13 hours of levels."));
  const issued = seconds(forecast.issued);
  const coming = forecast.waters.filter((each) => seconds(each.time) > now).slice(0, 6);
  const row = (each) => [
    each.kind === "high" ? "▲ High" : "▽ Low",
    weekday(seconds(each.time)),
    metres(each.level),
    `${number(each.lower, 2)} to ${number(each.upper, 2)}`,
  ];
  return card(
    "High and low waters",
    coming.length
      ? table(["Water", zone(), "Level", "90% band"], coming.map(row))
      : note("The forecast holds no more."),
    note(
      now - issued > OLD_FORECAST && h("strong", `This forecast is ${duration(now - issued)} old. `),
      `Issued ${moment(issued)}. ${forecast.notes.join(" ")} `,
      h("a", { href: `api/${stationPath(name, "/forecast.csv")}`, download: "download" }, "Download the forecast"),
    ),
  );
}

export function scores(list) {
  const rows = list.filter((each, i) => LEADS.includes(each.lead_h) || i === list.length - 1);
  const row = (each) => [
    `${each.lead_h} h`,
    number(100 * each.rmse, 1, "cm"),
    number(100 * each.bias, 1, "cm", true),
    percent(each.in_band),
    each.forecasts,
  ];
  return card(
    "How good past forecasts were",
    rows.length > 0 && table(["Ahead", "RMS error", "Bias", "In band", "Count"], rows.map(row)),
    note(
      rows.length ? "The last 30 days, against what came. The band should hold 90%." : "No forecast has come due yet.",
    ),
  );
}

export function alerts(episodes, show) {
  const row = (each) => [
    h(
      "button.link",
      { "data-key": each.onset, title: "Show this wave", onclick: () => show(each) },
      moment(seconds(each.onset)),
    ),
    each.ended ? duration(seconds(each.ended) - seconds(each.onset)) : h("strong.raised", "still on"),
    `${each.alert} of 10`,
    each.peak == null ? NONE : metres(each.peak, true),
  ];
  const list = table([`Onset (${zone()})`, "Lasted", "Alert", "Peak"], episodes.map(row));
  return card("Alert history", episodes.length ? scrolling("Alerts", list) : note("There has been no alert."));
}

export function gauge({ health, setup, latitude, longitude, datum, bench_mark: benchMark, version, first, stale }) {
  const { echo_share: echoes, weather_age: weatherAge, under_voltage: low, faults = {} } = health ?? {};
  const drift = health?.temperature_error;
  const reading = (name, decimals, unit) => health?.[name] != null && number(health[name], decimals, unit);
  const place = (degrees, sides) => `${Math.abs(degrees).toFixed(3)}° ${sides[Number(degrees < 0)]}`;
  return card(
    stale && health ? "The gauge, when last heard" : "The gauge",
    facts([
      ...Object.entries(faults).map(([part, text]) => [`Fault: ${words(part)}`, h("strong.raised", text)]),
      ["Echoes from the water", echoes != null && percent(echoes)],
      ["Age of the weather", weatherAge != null && duration(weatherAge)],
      ["Follows the air by", drift != null && number(drift * 1000, 1, "mm/°C")],
      ["Battery", reading("battery_volts", 1, "V")],
      ["Solar panel", reading("panel_volts", 1, "V")],
      ["Power supply", low != null && (low ? "under voltage" : "good")],
      ["Processor", reading("cpu_temperature", 0, "°C")],
      ["Free disk", health?.disk_free_mb != null && number(health.disk_free_mb / 1000, 1, "GB")],
      ["Clock", health?.clock],
      ["Sensor", setup && `${number(setup.sensor_height, 3, "m")} up, ${setup.compensation} compensation`],
      ["Datum", datum ?? "not named"],
      ["Bench mark", benchMark],
      ["Position", latitude != null && longitude != null && `${place(latitude, "NS")}, ${place(longitude, "EW")}`],
      ["Records since", first && moment(seconds(first))],
      ["Version", version],
    ]),
  );
}

export function notices(told, corrections) {
  const period = ({ since, until }) =>
    `${since ? moment(seconds(since)) : "the start"} to ${until ? moment(seconds(until)) : "now"}`;
  const corrected = corrections.map((each) => ({
    time: each.made,
    title: `Correction ${each.id}${each.undone ? ", since undone" : ""}: ${each.kind} ${each.value ?? ""}`,
    body: `From ${period(each)}. ${each.note ?? ""}`,
  }));
  const all = [...told, ...corrected].sort((a, b) => b.time.localeCompare(a.time));
  const item = (each) => h("li", h("small", moment(seconds(each.time))), h("strong", each.title), each.body);
  return card(
    "Notices and corrections",
    all.length ? scrolling("Notices", h("ol.log", all.map(item))) : note("There has been nothing to tell."),
  );
}
