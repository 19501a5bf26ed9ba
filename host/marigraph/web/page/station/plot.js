// What every chart shares: uPlot in the page's colours, a time axis, a size that follows its box, and a legend.

import { fill, h } from "../dom.js";
import { DAY, HOUR, MINUTE, moment, number, zone } from "../format.js";
import { inUtc } from "../preferences.js";
import uPlot from "../vendor/uplot/uPlot.esm.js";

// For each length of tick: its label, and a second line at a new year, month and day.
const TICKS = [
  [360 * DAY, "{YYYY}", null, null, null, null, null, null, 1],
  [28 * DAY, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [DAY, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  ...[HOUR, MINUTE].map((tick) => [
    tick,
    "{HH}:{mm}",
    "\n{WWW} {D} {MMM}",
    null,
    "\n{WWW} {D} {MMM}",
    null,
    null,
    null,
    1,
  ]),
  [0, "{HH}:{mm}:{ss}", "\n{WWW} {D} {MMM}", null, "\n{WWW} {D} {MMM}", null, null, null, 1],
];

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
export const font = (scale = 1, weight = 400) => `${weight} ${12 * scale}px ${colour("font")}`;

/**
 * `lines` are uPlot's series, with a `colour` named as in the style sheet. Those with a `label` are in the legend, which
 * shows `text(row)` under the pointer. The last is drawn on top, and named first.
 * `period()` gives the ends of the time axis, and `range(low, high)` of the other.
 */
export function plot(box, { lines, bands = [], period, range, decimals, hooks = {}, sync, keys = [] }) {
  const [area, legend] = [h("div.plot"), h("div.legend")];
  box.append(legend, area);
  const axis = {
    stroke: colour("faint"),
    font: font(),
    grid: { stroke: colour("grid"), width: 1 },
    ticks: { show: false },
  };
  const size = () => ({ width: area.clientWidth, height: area.clientHeight });
  const labels = (_, ticks, _axis, _space, step) =>
    ticks.map((tick) => number(tick, Math.max(decimals, String(step).split(".")[1]?.length ?? 0)));
  const chart = new uPlot(
    {
      ...size(),
      pxAlign: false,
      padding: [8, 16, 0, 0],
      tzDate: (time) => (inUtc() ? uPlot.tzDate(new Date(time * 1000), "Etc/UTC") : new Date(time * 1000)),
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        sync: sync && { key: sync, filters: { pub: (type) => type === "mousemove" } },
        bind: { mousedown: () => null, dblclick: () => null },
      },
      scales: {
        x: { range: () => period() },
        y: { range: (_, low, high) => (low == null ? [null, null] : range(low, high)) },
      },
      axes: [
        { ...axis, values: TICKS, space: 72, size: 42 },
        { ...axis, values: labels, size: 52, space: 28 },
      ],
      series: [
        {},
        ...lines.map(({ label, ...line }) => ({
          width: 1.5,
          stroke: colour(line.colour),
          points: { show: false },
          ...line,
        })),
      ],
      bands: bands.map(({ between, colour: name }) => ({ series: between, fill: colour(name) })),
      hooks: { ...hooks, setCursor: [showLegend] },
    },
    [[], ...lines.map(() => [])],
    area,
  );

  function showLegend({ cursor: { idx, left }, data, series, setSeries, over }) {
    // Charts share their cursor, but only the one in use gives its values.
    const time = idx != null && over.matches(":hover, :focus") ? data[0][idx] : null;
    const entry = (line, i) => {
      const { show } = series[i + 1];
      const toggle = () => {
        for (const each of [i + 1, ...(line.with ?? [])]) setSeries(each, { show: !show });
        showLegend(chart);
      };
      return h(
        "button",
        { "aria-pressed": String(show), "data-key": line.label, onclick: toggle },
        h(`i.${line.colour}.${line.dash ? "dashed" : ""}`),
        line.label,
      );
    };
    const read = [...lines.filter((line, i) => line.label && series[i + 1].show).reverse(), ...keys];
    const values = time == null ? [] : read.map((line) => [line.label, line.text(idx)]);
    fill(
      legend,
      lines.length > 1 && lines.map((line, i) => line.label && entry(line, i)).reverse(),
      keys.map((key) => h("span", h(`i.${key.colour}`), key.label)),
      h(
        `output.${left > over.clientWidth / 2 ? "left" : ""}`,
        time != null && [
          `${moment(time, true)} ${zone()}`,
          values.map(([label, text]) => text && h("span", `${label} `, h("b", text))),
        ],
      ),
    );
  }

  showLegend(chart);
  const watcher = new ResizeObserver(() => area.clientWidth && chart.setSize(size()));
  watcher.observe(area);
  return Object.assign(chart, {
    close() {
      watcher.disconnect();
      chart.destroy();
    },
  });
}

/** A little more than `low` to `high`, and no less than `least`. */
export function padded(low, high, least) {
  const half = 0.58 * Math.max(high - low, least);
  return [(low + high) / 2 - half, (low + high) / 2 + half];
}
