// The main chart: the level with its extremes and rejections, the tide, and the forecast with its band.

import { HOUR, count, number, seconds, words } from "../format.js";
import { markEmpty, markLatest, markRejected, markThresholds, markTime, shadeAlerts } from "./marks.js";
import { colour, padded, plot } from "./plot.js";
import { resample } from "./rows.js";

const LEAST_RANGE = 0.1; // metres
const SPARSE = 7; // pixels between records, from which each gets a dot

/** `known` holds the feeds of the station, its `alerts`, `tide` and `forecast`. */
export function levelChart(box, zoom, known) {
  let rows = { time: [], level: [], rejected: [], level_raw: [] };
  const exact = (name) => (i) => rows[name]?.[i] != null && number(rows[name][i], 3, "m");
  const between = (middle, low, high) => (i) =>
    exact(middle)(i) &&
    exact(middle)(i) +
      (rows[low][i] < rows[high][i] ? ` (${number(rows[low][i], 2)} to ${number(rows[high][i], 2)})` : "");
  const rejection = (i) =>
    rows.rejected[i] > 0 &&
    (rows.flag[i] === 4 && rows.reason[i]
      ? [words(rows.reason[i]), exact("level_raw")(i)].filter(Boolean).join(", ")
      : count(rows.rejected[i], "reading"));
  const doubt = (i) => (rows.flag[i] === 3 ? `, suspect: ${words(rows.reason[i] ?? "reading")}` : "");
  const lines = {
    upper: { colour: "forecast", width: 0 },
    lower: { colour: "forecast", width: 0 },
    high: { colour: "level-edge", width: 1 },
    low: { colour: "level-edge", width: 1 },
    tide: { label: "Tide", colour: "tide", dash: [4, 3], width: 1.25, text: exact("tide") },
    level_filtered: { label: "Without weather", colour: "filtered", width: 1.25, text: exact("level_filtered") },
    forecast: {
      label: "Forecast, 90% band",
      colour: "forecast",
      width: 2,
      with: [1, 2],
      text: between("forecast", "lower", "upper"),
    },
    level: {
      label: "Level",
      colour: "level",
      width: 2,
      with: [3, 4],
      text: (i) => exact("level")(i) && between("level", "low", "high")(i) + doubt(i),
      points: dots(),
    },
  };

  function range(low, high) {
    // A far threshold would flatten a close look at the water, so then it is only named at the edge.
    const reach = (zoom.span > 12 * HOUR ? 3 : 0.5) * (high - low);
    const levels = Object.values(known.station.data.thresholds).map((each) => each.level);
    const near = levels.filter((level) => level > low - reach && level < high + reach);
    return padded(Math.min(low, ...near), Math.max(high, ...near), LEAST_RANGE);
  }

  function behind(chart) {
    shadeAlerts(
      chart,
      (known.alerts.data ?? []).map((each) => [seconds(each.onset), seconds(each.ended) ?? zoom.now()]),
    );
  }

  function inFront(chart) {
    const { thresholds, time, level, stale } = known.station.data;
    markTime(chart, zoom.now(), "now");
    markRejected(chart, rows.time, rows.rejected, rows.level_raw);
    if (chart.scales.y.min == null)
      return markEmpty(chart, known.series.error?.text ?? (known.series.data ? "No levels in this period" : "Loading"));
    markThresholds(chart, thresholds);
    if (time && level != null) markLatest(chart, seconds(time), level, stale ? "faint" : "level");
  }

  const chart = plot(box, {
    lines: Object.values(lines),
    keys: [{ label: "Rejected", colour: "rejected", text: rejection }],
    bands: [
      { between: [1, 2], colour: "forecast-band" },
      { between: [3, 4], colour: "level-band" },
    ],
    period: () => zoom.period,
    range,
    decimals: 1,
    sync: "station",
    hooks: { drawAxes: [behind], draw: [inFront] },
  });

  function show(measured) {
    const { tide, forecast } = known;
    const hours = forecast.data?.hours ?? [];
    const ahead = (name) =>
      resample(
        hours.map((hour) => hour.time),
        hours.map((hour) => hour[name]),
        measured.time,
      );
    rows = {
      ...measured,
      tide: resample(tide.data?.time ?? [], tide.data?.tide ?? [], measured.time),
      forecast: ahead("level"),
      lower: ahead("lower"),
      upper: ahead("upper"),
    };
    chart.setData([rows.time, ...Object.keys(lines).map((name) => rows[name])]);
  }

  return { chart, show };
}

/** Dots for records that are far apart, and for a lone one, which has no line. */
function dots() {
  const filter = (chart, line) => {
    const [times, levels] = [chart.data[0], chart.data[line]];
    const isClose = (i, j) =>
      levels[j] != null && Math.abs(chart.valToPos(times[i], "x") - chart.valToPos(times[j], "x")) < SPARSE;
    return [...levels.keys()].filter((i) => levels[i] != null && !isClose(i, i - 1) && !isClose(i, i + 1));
  };
  return { show: true, size: 5, fill: colour("level"), filter };
}
