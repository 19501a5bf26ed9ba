// The level and weather charts together: their period, its buttons, what they ask for, and the downloads.

import { fill, h } from "../dom.js";
import { Feed, query, stationPath } from "../feed.js";
import { DAY, HOUR, duration, iso, moment, zone } from "../format.js";
import { steer } from "./gestures.js";
import { levelChart } from "./levels.js";
import { asRows } from "./rows.js";
import { weatherCharts } from "./weather.js";
import { PRESETS, Zoom } from "./zoom.js";

const COLUMNS =
  "level,low,high,level_filtered,level_raw,rejected,flag,reason,seconds,centre,pressure,wind_speed,wind_gust,air_temperature";
const TIDE_UP_TO = 40 * DAY; // over longer, it would be a solid block
const SETTLE = 120; // milliseconds after the last move of a gesture

export function charts(name, options, now, known) {
  const [tools, caption, box, weatherBox] = [h("div.tools"), h("p.caption"), h("div.levels"), h("div.weathers")];
  const help = "Drag or pinch to zoom. Keys: ← → move, + − zoom, End for now, comma and full stop read values.";
  const nodes = [
    h("section.card", h("div.title", h("h2", "Sea level"), tools), box, h("div.foot", caption, h("p.help", help))),
    weatherBox,
  ];
  let level, weather, station, timer, asked, rows;

  const zoom = new Zoom(now, options, (address) => {
    rescale();
    draw();
    clearTimeout(timer);
    timer = setTimeout(() => {
      history.replaceState(null, "", location.hash.split("?")[0] + query(address));
      feeds.forEach((feed) => feed.refresh());
    }, SETTLE);
  });

  /** A little more than is shown, so that lines reach the edges. */
  function wider() {
    const margin = Math.max(0.02 * zoom.span, 10);
    return [zoom.period[0] - margin, zoom.period[1] + margin];
  }
  const bounds = ([since, until]) => ({ since: iso(since), until: iso(until) });
  const series = new Feed(
    () => {
      if (!level) return null;
      asked = wider();
      series.every = zoom.live ? Math.min(Math.max(zoom.span / 3000, 3), 30) : 60;
      const points = Math.min(Math.max(box.clientWidth, 800), 1200);
      return stationPath(name, `/series${query({ ...bounds(asked), points, columns: COLUMNS })}`);
    },
    3,
    (data) => {
      rows = asRows(data, asked);
      show();
    },
  );
  const tide = new Feed(
    () => {
      if (!level || zoom.span > TIDE_UP_TO) return (tide.data = null);
      // On whole steps, and far enough ahead to last until it is asked for again.
      const [step, [since, until]] = [zoom.span > 7 * DAY ? HOUR : 600, wider()];
      const [first, last] = [Math.floor(since / step) - 1, Math.ceil(until / step) + 2];
      return stationPath(name, `/tide${query({ ...bounds([first * step, last * step]), points: last - first + 1 })}`);
    },
    30,
    show,
  );
  const feeds = [series, tide];

  function show() {
    if (!rows) return;
    level.show(rows);
    weather.show(rows);
    draw();
  }

  const all = () => (level ? [level.chart, ...weather.charts] : []);
  const rescale = () => all().forEach((chart) => chart.setData(chart.data));

  function draw(latest = station) {
    station = latest;
    if (!level) {
      level = levelChart(box, zoom, { ...known, series, tide });
      weather = weatherCharts(weatherBox, zoom);
      all().forEach((chart) => steer(chart, zoom));
      all().forEach((chart, i) =>
        Object.assign(chart.over, { role: "application", ariaLabel: `${i ? "Weather" : "Sea level"} chart. ${help}` }),
      );
      feeds.forEach((feed) => feed.refresh());
    }
    weather.showLatest(station);
    fill(tools, buttons(zoom));
    const [since, until] = zoom.period;
    const file = (format, label) =>
      h(
        "a",
        {
          href: `api/${stationPath(name, `/export${query({ ...bounds(zoom.period), format })}`)}`,
          download: "download",
          "data-key": format,
        },
        label,
      );
    const step = series.data?.step;
    fill(
      caption,
      `Metres${station.datum ? ` above ${station.datum}` : ""}, ${moment(since, zoom.span < HOUR)} to ${moment(until, zoom.span < HOUR)} ${zone()}. `,
      step ? `Means of ${duration(step)}, shaded from lowest to highest. ` : "Every record. ",
      series.error && h("strong", `Not up to date: ${series.error.text} `),
      h("span", "Download ", file("csv", "CSV"), " or ", file("nc", "NetCDF")),
    );
  }

  function close() {
    clearTimeout(timer);
    all().forEach((chart) => chart.close());
  }

  return { nodes, feeds, zoom, draw, show, close };
}

function buttons(zoom) {
  const preset = ([label, around]) =>
    h("button", { "aria-pressed": String(zoom.preset === label), onclick: () => zoom.follow(...around) }, label);
  const move = (sign, label, onclick) => h("button", { "aria-label": label, title: label, onclick }, sign);
  return [
    h("div.segments", { role: "group", "aria-label": "Period" }, Object.entries(PRESETS).map(preset)),
    h(
      "div.segments",
      move("←", "Earlier", () => zoom.shift(-0.5)),
      move("−", "Zoom out", () => zoom.scale(2)),
      move("+", "Zoom in", () => zoom.scale(0.5)),
      move("→", "Later", () => zoom.shift(0.5)),
      h(`button.${zoom.live ? "" : "beckons"}`, { onclick: () => zoom.toNow() }, "Now"),
    ),
  ];
}
