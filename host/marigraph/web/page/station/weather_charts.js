// Pressure, wind and air temperature over the same period as the level.

import { createPlot, paddedRange } from "../charts/plot.js";
import { element, render } from "../common/dom.js";
import { formatCompassPoint, formatNumber } from "../common/format.js";

const MIN_RANGE = 2; // This is in each chart's own unit.
const MIN_PERIOD_S = 30;
const CHARTS = [
  {
    title: "Pressure",
    unit: "hPa",
    lines: [{ column: "pressure", label: "Pressure", colour: "weather" }],
    describeLatest: (record) => [record.pressure != null && formatNumber(record.pressure, 1, "hPa")],
  },
  {
    title: "Wind",
    unit: "m/s",
    lowest: 0,
    lines: [
      { column: "wind_gust", label: "Gust", colour: "tide", width: 1 },
      { column: "wind_speed", label: "Wind", colour: "weather" },
    ],
    describeLatest: describeWind,
  },
  {
    title: "Air",
    unit: "°C",
    lines: [{ column: "air_temperature", label: "Air", colour: "weather" }],
    describeLatest: (record) => [
      record.air_temperature != null && formatNumber(record.air_temperature, 1, "°C"),
      record.humidity != null && `${formatNumber(record.humidity)}% humid`,
    ],
  },
];

export function createWeatherCharts(container, zoom) {
  let rows;

  /** The future has no weather to show. */
  function getPeriod() {
    const [since, until] = zoom.period;
    return [since, zoom.followsPresent ? Math.max(zoom.getPresent(), since + MIN_PERIOD_S) : until];
  }

  function createPanel(definition) {
    const { unit, lowest = -Infinity } = definition;
    const heading = element("h2");
    const card = element("section.card", heading);
    container.append(card);
    const describe = (column, row) => rows[column][row] != null && formatNumber(rows[column][row], 1, unit);
    const chart = createPlot(card, {
      lines: definition.lines.map((line) => ({ ...line, describe: (row) => describe(line.column, row) })),
      getPeriod,
      getRange: (low, high) => paddedRange(low, high, MIN_RANGE).map((end) => Math.max(end, lowest)),
      decimals: 0,
      cursorGroup: "station",
    });
    return { ...definition, card, heading, chart };
  }

  const panels = CHARTS.map(createPanel);

  function show(measured) {
    rows = measured;
    for (const { card, chart, lines } of panels) {
      const columns = lines.map((line) => rows[line.column]);
      card.hidden = columns.flat().every((value) => value == null);
      chart.setData([rows.time, ...columns]);
    }
  }

  function showLatest({ latest, stale }) {
    for (const { title, heading, describeLatest } of panels) {
      const parts = latest && !stale ? describeLatest(latest) : [];
      render(heading, title, element("span.reading", parts.filter(Boolean).join(", ") || "no reading now"));
    }
  }

  return { charts: panels.map((panel) => panel.chart), show, showLatest };
}

function describeWind(record) {
  if (record.wind_speed == null) {
    return [];
  }
  const direction = record.wind_direction == null ? "" : ` ${formatCompassPoint(record.wind_direction)}`;
  return [
    formatNumber(record.wind_speed, 1, "m/s") + direction,
    record.wind_gust != null && `gust ${formatNumber(record.wind_gust, 1)}`,
  ];
}
