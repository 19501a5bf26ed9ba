// Pressure, wind and air over the same period as the level.

import { fill, h } from "../dom.js";
import { compass, number } from "../format.js";
import { padded, plot } from "./plot.js";

const CHARTS = [
  { title: "Pressure", unit: "hPa", least: 2, lines: { pressure: "Pressure" } },
  { title: "Wind", unit: "m/s", least: 2, floor: 0, lines: { wind_gust: "Gust", wind_speed: "Wind" } },
  { title: "Air", unit: "°C", least: 2, lines: { air_temperature: "Air" } },
];

export function weatherCharts(box, zoom) {
  let rows;
  // The future has no weather to show.
  const period = () => (zoom.live ? [zoom.period[0], Math.max(zoom.now(), zoom.period[0] + 30)] : zoom.period);
  const parts = CHARTS.map(({ title, unit, least, floor = -Infinity, lines }) => {
    const [card, heading] = [h("section.card"), h("h2")];
    card.append(heading);
    box.append(card);
    const chart = plot(card, {
      lines: Object.entries(lines).map(([name, label]) => ({
        label,
        colour: name === "wind_gust" ? "tide" : "weather",
        width: name === "wind_gust" ? 1 : 1.5,
        text: (i) => rows[name][i] != null && number(rows[name][i], 1, unit),
      })),
      period,
      range: (low, high) => padded(low, high, least).map((end) => Math.max(end, floor)),
      decimals: 0,
      sync: "station",
    });
    return { title, card, heading, chart, names: Object.keys(lines) };
  });

  return {
    charts: parts.map((part) => part.chart),
    show(measured) {
      rows = measured;
      for (const { card, chart, names } of parts) {
        card.hidden = !names.some((name) => rows[name].some((value) => value != null));
        chart.setData([rows.time, ...names.map((name) => rows[name])]);
      }
    },
    showLatest({ latest, stale }) {
      const now = stale || !latest ? {} : present(latest);
      for (const { title, heading } of parts) fill(heading, title, h("span.reading", now[title] || "no reading now"));
    },
  };
}

function present({
  pressure,
  wind_speed: wind,
  wind_gust: gust,
  wind_direction: from,
  air_temperature: air,
  humidity,
}) {
  const joined = (...parts) => parts.filter(Boolean).join(", ");
  return {
    Pressure: pressure != null && number(pressure, 1, "hPa"),
    Wind:
      wind != null &&
      joined(
        number(wind, 1, "m/s") + (from == null ? "" : ` ${compass(from)}`),
        gust != null && `gust ${number(gust, 1)}`,
      ),
    Air: air != null && joined(number(air, 1, "°C"), humidity != null && `${number(humidity)}% humid`),
  };
}
