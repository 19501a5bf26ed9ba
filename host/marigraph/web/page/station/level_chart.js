// The main chart: the level with its extremes and rejections, the tide, and the forecast with its band.

import { markEmpty, markLatest, markRejected, markThresholds, markTime, shadeAlerts } from "../charts/marks.js";
import { createPlot, paddedRange } from "../charts/plot.js";
import { themeValue } from "../charts/theme.js";
import { FLAG_REJECTED, FLAG_SUSPECT } from "../common/conditions.js";
import { explainSuspect } from "../common/explanations.js";
import { SECONDS_PER_HOUR, formatCount, formatLabel, formatNumber } from "../common/format.js";
import { parseTime } from "../common/time.js";
import { interpolate } from "./rows.js";

const MIN_RANGE_M = 0.1;
const DOT_SPACING_PX = 7; // A record that is this far from its neighbours gets a dot.
const WIDE_VIEW_S = 12 * SECONDS_PER_HOUR;
// The scale takes in a threshold that is within this many of the levels' own ranges. A far one would flatten them.
const THRESHOLD_REACH = { wide: 3, close: 0.5 };
// These are the indices, among the chart's series, of the two edges of each band.
const FORECAST_BAND = [1, 2];
const LEVEL_BAND = [3, 4];
const NO_CURVE = { start: 0, step: 1, values: [] };

/** `pollers` holds those of the `station`, and of its `series`, `alerts`, `tide` and `forecast`. */
export function createLevelChart(container, zoom, pollers, getNow) {
  let rows = { time: [], level: [], rejected: [], level_raw: [] };

  function describeValue(name, row) {
    return rows[name]?.[row] != null && formatNumber(rows[name][row], 3, "m");
  }

  function describeWithRange(name, lowName, highName, row) {
    const value = describeValue(name, row);
    if (!value || !(rows[lowName][row] < rows[highName][row])) {
      return value;
    }
    return `${value} (${formatNumber(rows[lowName][row], 2)} to ${formatNumber(rows[highName][row], 2)})`;
  }

  function describeLevel(row) {
    const level = describeWithRange("level", "low", "high", row);
    const uncertainty =
      rows.uncertainty[row] != null ? ` ± ${formatNumber(1000 * rows.uncertainty[row], 0, "mm")}` : "";
    const suspicion = rows.flag[row] === FLAG_SUSPECT ? `, ${explainSuspect(rows.reason[row])}` : "";
    return level && level + uncertainty + suspicion;
  }

  function describeRejection(row) {
    if (!rows.rejected[row]) {
      return null;
    }
    if (rows.flag[row] === FLAG_REJECTED && rows.reason[row]) {
      return [formatLabel(rows.reason[row]), describeValue("level_raw", row)].filter(Boolean).join(", ");
    }
    return formatCount(rows.rejected[row], "reading");
  }

  const lines = {
    upper: { colour: "forecast", width: 0 },
    lower: { colour: "forecast", width: 0 },
    high: { colour: "level-edge", width: 1 },
    low: { colour: "level-edge", width: 1 },
    tide: { label: "Tide", colour: "tide", dash: [4, 3], width: 1.25, describe: (row) => describeValue("tide", row) },
    level_filtered: {
      label: "Without weather",
      colour: "filtered",
      width: 1.25,
      describe: (row) => describeValue("level_filtered", row),
    },
    forecast: {
      label: "Forecast, 90% band",
      colour: "forecast",
      width: 2,
      companions: FORECAST_BAND,
      describe: (row) => describeWithRange("forecast", "lower", "upper", row),
    },
    level: {
      label: "Level",
      colour: "level",
      width: 2,
      companions: LEVEL_BAND,
      describe: describeLevel,
      points: { show: true, size: 5, fill: themeValue("level"), filter: isolatedRows },
    },
  };

  function getRange(low, high) {
    const reach = (zoom.span > WIDE_VIEW_S ? THRESHOLD_REACH.wide : THRESHOLD_REACH.close) * (high - low);
    const thresholds = Object.values(pollers.station.data.thresholds).map((threshold) => threshold.level);
    const nearby = thresholds.filter((level) => level > low - reach && level < high + reach);
    return paddedRange(Math.min(low, ...nearby), Math.max(high, ...nearby), MIN_RANGE_M);
  }

  function paintBehind(chart) {
    const periods = (pollers.alerts.data ?? []).map((alert) => [
      parseTime(alert.onset),
      parseTime(alert.ended) ?? getNow(),
    ]);
    shadeAlerts(chart, periods);
  }

  function paintInFront(chart) {
    const { thresholds, time, level, stale } = pollers.station.data;
    markTime(chart, getNow(), "now");
    markRejected(chart, rows.time, rows.rejected, rows.level_raw);
    if (chart.scales.y.min == null) {
      const reason = pollers.series.data ? "No levels in this period" : "Loading";
      markEmpty(chart, pollers.series.error?.message ?? reason);
      return;
    }
    markThresholds(chart, thresholds);
    if (time && level != null) {
      markLatest(chart, parseTime(time), level, stale ? "faint" : "level");
    }
  }

  const chart = createPlot(container, {
    lines: Object.values(lines),
    symbols: [{ label: "Rejected", colour: "rejected", describe: describeRejection }],
    bands: [
      { between: FORECAST_BAND, colour: "forecast-band" },
      { between: LEVEL_BAND, colour: "level-band" },
    ],
    getPeriod: () => zoom.period,
    getRange,
    decimals: 1,
    cursorGroup: "station",
    hooks: { drawAxes: [paintBehind], draw: [paintInFront] },
  });

  function show(measured) {
    const now = getNow();
    // The forecast starts at the last whole hour. The part that has passed would only hide the measured level.
    const readForecast = (name) =>
      interpolate(forecastCurve(pollers.forecast.data, name), measured.time).map((value, row) =>
        measured.time[row] >= now ? value : null,
      );
    rows = {
      ...measured,
      tide: interpolate(tideCurve(pollers.tide.data), measured.time),
      forecast: readForecast("level"),
      lower: readForecast("lower"),
      upper: readForecast("upper"),
    };
    chart.setData([rows.time, ...Object.keys(lines).map((name) => rows[name])]);
  }

  return { chart, show };
}

function tideCurve(tide) {
  if (!tide) {
    return NO_CURVE;
  }
  const start = parseTime(tide.time[0]);
  return { start, step: (parseTime(tide.time.at(-1)) - start) / (tide.time.length - 1), values: tide.tide };
}

function forecastCurve(forecast, name) {
  if (!forecast) {
    return NO_CURVE;
  }
  if (forecast.curve) {
    return { start: parseTime(forecast.curve.start), step: forecast.curve.step_s, values: forecast.curve[name] };
  }
  // A forecast that was stored by version 0.1.0 has only its hours.
  const values = forecast.hours.map((hour) => hour[name]);
  return { start: parseTime(forecast.hours[0].time), step: SECONDS_PER_HOUR, values };
}

/** Return the rows whose level is far from both of its neighbours. A lone record has no line, so it needs a dot. */
function isolatedRows(chart, seriesIndex) {
  const levels = chart.data[seriesIndex];
  const left = (row) => chart.valToPos(chart.data[0][row], "x");
  const isClose = (row, other) => levels[other] != null && Math.abs(left(row) - left(other)) < DOT_SPACING_PX;
  return [...levels.keys()].filter((row) => levels[row] != null && !isClose(row, row - 1) && !isClose(row, row + 1));
}
