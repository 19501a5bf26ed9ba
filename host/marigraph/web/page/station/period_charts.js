// The level and weather charts, which share one period: what they request for it, and its downloads.

import { addGestures } from "../charts/gestures.js";
import { Poller, queryString, stationPath } from "../common/api.js";
import { element, render } from "../common/dom.js";
import { downloadLink } from "../common/downloads.js";
import { SECONDS_PER_DAY, SECONDS_PER_HOUR, clamp, formatDuration } from "../common/format.js";
import { replaceParameters } from "../common/routes.js";
import { formatDateTime, parseTime, toIso } from "../common/time.js";
import { createLevelChart } from "./level_chart.js";
import { createPeriodControls } from "./period_controls.js";
import { toRows } from "./rows.js";
import { createWeatherCharts } from "./weather_charts.js";
import { Zoom } from "./zoom.js";

const COLUMNS = [
  ...["level", "low", "high", "level_filtered", "level_raw", "uncertainty", "rejected", "flag", "reason"],
  ...["seconds", "centre", "pressure", "wind_speed", "wind_gust", "air_temperature"],
].join(",");
const HELP = "Drag or pinch to zoom. Keys: ← → move, + − zoom, End for now, comma and full stop read values.";
const GESTURE_END_MS = 120; // New data are requested this long after a gesture's last movement.
const MIN_POINTS = 800;
const MAX_POINTS = 1200;
const MIN_POLL_S = 3;
const MAX_LIVE_POLL_S = 30;
const PAST_POLL_S = 60;
const POLLS_PER_SPAN = 3000; // A view that follows the present is refreshed each time it has moved a third of a pixel.
const MAX_TIDE_SPAN_S = 40 * SECONDS_PER_DAY; // Over a longer period the tide would be a solid block.
const MAX_FINE_TIDE_SPAN_S = 7 * SECONDS_PER_DAY;
const FINE_TIDE_STEP_S = 600;

/** `stationPollers` holds those of the `station`, its `alerts` and its `forecast`. */
export function createPeriodCharts(name, parameters, stationPollers, getNow) {
  const series = new Poller(seriesPath, MIN_POLL_S, onSeries);
  const tide = new Poller(tidePath, MAX_LIVE_POLL_S, showData);
  const zoom = new Zoom(getPresent, parameters, onZoom);
  const controls = createPeriodControls(zoom);
  const levelContainer = element("div.levels");
  const weatherContainer = element("div.weathers");
  const caption = element("p.caption");
  const levelCard = element(
    "section.card",
    element("div.title", element("h2", "Sea level"), controls.buttons),
    controls.form,
    levelContainer,
    element("div.foot", caption, element("p.help", HELP)),
  );
  let levelChart = null; // The charts are made at the first drawing, when the page has given them a size.
  let weatherCharts = null;
  let requestedPeriod = null;
  let rows = null;
  let gestureTimer = null;

  /** A station that is only history has nothing at the present, so its periods count back from its last record. */
  function getPresent() {
    const { condition, last } = stationPollers.station.data;
    return condition === "archive" && last ? parseTime(last) : getNow();
  }

  function onZoom(newParameters) {
    for (const chart of allCharts()) {
      chart.setData(chart.data); // This makes uPlot read the period again.
    }
    draw(stationPollers.station.data);
    clearTimeout(gestureTimer);
    gestureTimer = setTimeout(() => {
      replaceParameters(newParameters);
      series.refresh();
      tide.refresh();
    }, GESTURE_END_MS);
  }

  /** Return a little more than is shown, so that lines reach the edges. */
  function widenedPeriod() {
    const [since, until] = zoom.period;
    const margin = Math.max(0.02 * zoom.span, 10);
    return [since - margin, until + margin];
  }

  function seriesPath() {
    if (!levelChart) {
      return null;
    }
    requestedPeriod = widenedPeriod();
    const liveInterval = clamp(zoom.span / POLLS_PER_SPAN, MIN_POLL_S, MAX_LIVE_POLL_S);
    series.intervalSeconds = zoom.followsPresent ? liveInterval : PAST_POLL_S;
    const points = clamp(levelContainer.clientWidth, MIN_POINTS, MAX_POINTS);
    return periodPath("/series", requestedPeriod, { points, columns: COLUMNS });
  }

  function tidePath() {
    if (!levelChart || zoom.span > MAX_TIDE_SPAN_S) {
      tide.data = null;
      return null;
    }
    // The period is of whole steps, and reaches far enough ahead to last until the next request.
    const step = zoom.span > MAX_FINE_TIDE_SPAN_S ? SECONDS_PER_HOUR : FINE_TIDE_STEP_S;
    const [since, until] = widenedPeriod();
    const first = Math.floor(since / step) - 1;
    const last = Math.ceil(until / step) + 2;
    return periodPath("/tide", [first * step, last * step], { points: last - first + 1 });
  }

  function periodPath(route, [since, until], more) {
    return stationPath(name, route + queryString({ since: toIso(since), until: toIso(until), ...more }));
  }

  function onSeries(data) {
    rows = toRows(data, requestedPeriod);
    showData();
  }

  function showData() {
    if (rows) {
      levelChart.show(rows);
      weatherCharts.show(rows);
      renderCaption(stationPollers.station.data);
    }
  }

  function allCharts() {
    return levelChart ? [levelChart.chart, ...weatherCharts.charts] : [];
  }

  function createCharts() {
    levelChart = createLevelChart(levelContainer, zoom, { ...stationPollers, series, tide }, getNow);
    weatherCharts = createWeatherCharts(weatherContainer, zoom);
    for (const chart of allCharts()) {
      addGestures(chart, zoom);
      chart.over.role = "application";
      chart.over.ariaLabel = `${chart === levelChart.chart ? "Sea level" : "Weather"} chart. ${HELP}`;
    }
    series.refresh();
    tide.refresh();
  }

  function renderCaption(station) {
    const [since, until] = zoom.period;
    const formatEnd = (time) => formatDateTime(time, { withSeconds: zoom.span < SECONDS_PER_HOUR });
    const step = series.data?.step;
    // The API leaves `until` out of a period, but a record on the chart's right edge is in view.
    const exportPath = (format) => periodPath("/export", [since, until + 1], { format });
    render(
      caption,
      `Metres${station.datum ? ` above ${station.datum}` : ""}, ${formatEnd(since)} to ${formatEnd(until)}. `,
      step ? `Means of ${formatDuration(step)}, shaded from lowest to highest. ` : "Every record. ",
      element("strong", series.error && `Not up to date: ${series.error.message} `),
      "Download ",
      downloadLink(exportPath("csv"), "CSV"),
      " or ",
      downloadLink(exportPath("nc"), "NetCDF"),
    );
  }

  function draw(station) {
    if (!levelChart) {
      createCharts();
    }
    weatherCharts.showLatest(station);
    controls.draw(station);
    renderCaption(station);
  }

  function close() {
    clearTimeout(gestureTimer);
    for (const chart of allCharts()) {
      chart.close();
    }
  }

  return { nodes: [levelCard, weatherContainer], pollers: [series, tide], zoom, draw, showData, close };
}
