// The long-term trend, once the record is long enough to have one: annual means, and the line through them.

import { createPlot, paddedRange } from "../charts/plot.js";
import { themeValue } from "../charts/theme.js";
import { Poller, stationPath } from "../common/api.js";
import { element, render } from "../common/dom.js";
import { SECONDS_PER_HOUR, SECONDS_PER_YEAR, formatNumber } from "../common/format.js";

const MIN_RANGE_M = 0.05;

export function createTrendCard(name) {
  const heading = element("h2");
  const container = element("div");
  const notes = element("p.caption");
  const node = element("section.card.long-term", { hidden: "hidden" }, heading, container, notes);
  const poller = new Poller(() => stationPath(name, "/trend"), SECONDS_PER_HOUR, show);
  let chart = null;

  function show(trend) {
    node.hidden = !trend.relative;
    if (node.hidden) {
      return;
    }
    const rate = formatNumber(trend.relative.rate, 2, "", { signed: true });
    const interval = formatNumber(trend.relative.ci95, 2, "mm/yr");
    render(heading, "Long-term trend", element("span.reading", `${rate} ± ${interval}`));
    render(notes, `Of the sea against the land, with its 95% interval. ${trend.notes.join(" ")}`);
    chart?.close();
    container.replaceChildren();
    container.hidden = !trend.year.length;
    chart = plotTrend(container, trend);
  }

  return { node, poller, close: () => chart?.close() };
}

function plotTrend(container, trend) {
  const midYears = trend.year.map((year) => Date.UTC(year, 6, 2) / 1000);
  const chart = createPlot(container, {
    lines: [
      { label: "Trend", colour: "forecast", width: 2, describe: (row) => formatNumber(trend.line[row], 3, "m") },
      {
        label: "Annual mean",
        colour: "level",
        width: 0,
        points: { show: true, space: 0, size: 6, fill: themeValue("level") },
        describe: (row) => formatNumber(trend.level[row], 3, "m"),
      },
    ],
    getPeriod: () => [midYears[0] - SECONDS_PER_YEAR, midYears.at(-1) + SECONDS_PER_YEAR],
    getRange: (low, high) => paddedRange(low, high, MIN_RANGE_M),
    decimals: 2,
  });
  chart.setData([midYears, trend.line, trend.level]);
  return chart;
}
