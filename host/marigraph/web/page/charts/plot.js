// What every chart shares: uPlot in the page's colours, a time axis, a legend, and the values under the pointer.

import { element, render } from "../common/dom.js";
import { formatNumber } from "../common/format.js";
import { formatDateTime } from "../common/time.js";
import uPlot from "../vendor/uplot/uPlot.esm.js";
import { canvasFont, themeValue } from "./theme.js";
import { timeTicks } from "./time_axis.js";

const TIME_TICK_SPACING_PX = 72;
const RANGE_PADDING = 0.08; // This fraction of the values' range is left free above them, and below.

/**
 * Add a chart to `container`, and return it as a uPlot object with a `close` method.
 *
 * Options:
 *   lines: uPlot's series, each with a `colour` named as in the style sheet. The last is drawn on top, and is named
 *     first. One with a `label` is in the legend, and `describe(row)` gives its value under the pointer.
 *     `companions` are the indices of the series that are hidden with it.
 *   symbols: more entries for the legend, which are not lines.
 *   bands: shaded areas, each `between` two series.
 *   getPeriod(): the ends of the time axis.
 *   getRange(low, high): the ends of the other axis, for values from `low` to `high`.
 *   decimals: the fewest decimals of that axis's labels.
 *   cursorGroup: charts with the same name here share their cursor.
 */
export function createPlot(container, options) {
  const { lines, symbols = [], bands = [], getPeriod, getRange, decimals, hooks = {}, cursorGroup } = options;
  const legend = element("div.legend");
  const area = element("div.plot");
  const readout = element("output.readout");
  container.append(element("div.chart", legend, area, readout));
  const measure = () => ({ width: area.clientWidth, height: area.clientHeight });

  const chart = new uPlot(
    {
      ...measure(),
      pxAlign: false,
      padding: [8, 24, 0, 0],
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        sync: cursorGroup && { key: cursorGroup, filters: { pub: (type) => type === "mousemove" } },
        bind: { mousedown: () => null, dblclick: () => null },
      },
      scales: {
        x: { time: false, range: () => getPeriod() },
        y: { range: (_chart, low, high) => (low == null ? [null, null] : getRange(low, high)) },
      },
      axes: [timeAxis(), valueAxis(decimals)],
      series: [{}, ...lines.map(toSeries)],
      bands: bands.map((band) => ({ series: band.between, fill: themeValue(band.colour) })),
      hooks: { ...hooks, setCursor: [(moved) => renderReadout(readout, moved, lines, symbols)] },
    },
    [[], ...lines.map(() => [])],
    area,
  );
  renderLegend(legend, chart, lines, symbols);

  const observer = new ResizeObserver(() => {
    if (area.clientWidth) {
      chart.setSize(measure());
    }
  });
  observer.observe(area);
  chart.close = () => {
    observer.disconnect();
    chart.destroy();
  };
  return chart;
}

/** Return a range a little wider than `low` to `high`, and no narrower than `minSpan`. */
export function paddedRange(low, high, minSpan) {
  const middle = (low + high) / 2;
  const halfSpan = (0.5 + RANGE_PADDING) * Math.max(high - low, minSpan);
  return [middle - halfSpan, middle + halfSpan];
}

function toSeries(line) {
  return { width: 1.5, stroke: themeValue(line.colour), points: { show: false }, ...line };
}

function axisStyle() {
  return {
    stroke: themeValue("faint"),
    font: canvasFont(),
    grid: { stroke: themeValue("grid"), width: 1 },
    ticks: { show: false },
  };
}

function timeAxis() {
  let ticks = [];
  return {
    ...axisStyle(),
    size: 42,
    splits(chart, _axis, since, until) {
      ticks = timeTicks(since, until, chart.width / TIME_TICK_SPACING_PX - 1);
      return ticks.map((tick) => tick.time);
    },
    values: () => ticks.map((tick) => `${tick.label}\n${tick.context}`),
  };
}

function valueAxis(minDecimals) {
  return {
    ...axisStyle(),
    size: 52,
    space: 28,
    values(_chart, ticks, _axis, _space, step) {
      const stepDecimals = String(step).split(".")[1]?.length ?? 0;
      return ticks.map((tick) => formatNumber(tick, Math.max(minDecimals, stepDecimals)));
    },
  };
}

function renderLegend(legend, chart, lines, symbols) {
  function toggleButton(line, index) {
    const seriesIndex = index + 1; // Series 0 is the time.
    const isShown = chart.series[seriesIndex].show;
    const onclick = () => {
      for (const each of [seriesIndex, ...(line.companions ?? [])]) {
        chart.setSeries(each, { show: !isShown });
      }
      renderLegend(legend, chart, lines, symbols);
    };
    const sample = element(`i.${line.colour}.${line.dash ? "dashed" : ""}`);
    return element("button", { "aria-pressed": String(isShown), "data-key": line.label, onclick }, sample, line.label);
  }

  render(
    legend,
    lines.length > 1 && lines.map((line, index) => line.label && toggleButton(line, index)).reverse(),
    symbols.map((symbol) => element("span", element(`i.${symbol.colour}`), symbol.label)),
  );
}

function renderReadout(readout, chart, lines, symbols) {
  const row = chart.cursor.idx;
  // Charts share their cursor, but only the one in use shows its values.
  if (row == null || chart.data[0][row] == null || !chart.over.matches(":hover, :focus")) {
    render(readout);
    return;
  }
  const shownLines = lines.filter((line, index) => line.label && chart.series[index + 1].show).reverse();
  const values = [...shownLines, ...symbols].map((entry) => {
    const text = entry.describe(row);
    return text && element("span", `${entry.label} `, element("b", text));
  });
  readout.classList.toggle("left", chart.cursor.left > chart.over.clientWidth / 2);
  render(readout, element("span", formatDateTime(chart.data[0][row], { withSeconds: true })), values);
}
