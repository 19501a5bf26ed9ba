// An alert's wave with the tide taken out: the present one by itself, or a past one when it is asked for.

import { facts, fill, h } from "../dom.js";
import { Feed, query, stationPath } from "../feed.js";
import { MINUTE, duration, lately, metres, number, seconds } from "../format.js";
import { markEmpty, markTime, markZero } from "./marks.js";
import { colour, padded, plot } from "./plot.js";

export function wavePanel(name, now, known, redraw) {
  const [heading, figures, box] = [h("div.title"), h("div"), h("div")];
  const node = h("section.card.wave", { hidden: "hidden", tabindex: -1 }, heading, h("div.beside", figures, box));
  let chosen = null;
  let chart;
  const isRaised = () => known.station.data?.condition === "alert";
  const feed = new Feed(() => (chosen || isRaised()) && stationPath(name, `/wave${query({ onset: chosen })}`), 4, show);

  function period() {
    const { arrival, ended, time } = feed.data;
    const end = ended ? seconds(time.at(-1) ?? ended) : Math.max(now(), seconds(time.at(-1)));
    const start = Math.max(
      seconds(arrival) - Math.max(5 * MINUTE, 0.2 * (end - seconds(arrival))),
      seconds(time[0]) ?? -Infinity,
    );
    return [start, end + 0.02 * (end - start) + 10];
  }

  function marks() {
    if (chart.scales.y.min == null) return markEmpty(chart, "No records of this wave have come");
    markZero(chart);
    markTime(chart, seconds(feed.data.arrival), "arrival");
  }

  function show(wave) {
    redraw();
    if (!wave) return;
    const text = (i) => chart.data[1][i] != null && number(chart.data[1][i], 2, "m", true);
    chart ??= plot(box, {
      lines: [{ label: "Level less the tide", colour: "wave", width: 2, fill: colour("alert-shade"), fillTo: 0, text }],
      period,
      range: (low, high) => padded(Math.min(low, -high), Math.max(high, -low), 0.2),
      decimals: 1,
      hooks: { draw: [() => chart && marks()] },
    });
    chart.setData([wave.time.map(seconds), wave.departure]);
  }

  function draw() {
    const wave = feed.data;
    node.hidden = !(wave && (chosen || isRaised()));
    if (node.hidden) return;
    const arrival = seconds(wave.arrival);
    const offScale = !wave.ended && known.station.data.alert_state?.bound;
    fill(
      heading,
      h("h2", chosen && wave.ended ? "A past wave, with the tide taken out" : "The wave, with the tide taken out"),
      chosen && h("button", { onclick: () => choose(null) }, "Close"),
    );
    const figure = (value, note) => [h("strong", value), h("small", note)];
    fill(
      figures,
      facts([
        ["Arrival", figure(lately(arrival), `${duration(Math.max(now() - arrival, 0))} ago`)],
        [
          "Height",
          wave.height == null
            ? figure("not yet known", wave.peak && `${metres(wave.peak, true)} so far, says the gauge`)
            : figure(
                `${offScale || !wave.period ? "≥ " : ""}${metres(wave.height)}`,
                `from ${number(wave.trough, 2, "", true)} to ${metres(wave.crest, true)}`,
              ),
        ],
        [
          "Period",
          wave.period
            ? figure(duration(wave.period), "from crest to crest")
            : figure("not yet known", "the water must turn twice"),
        ],
      ]),
    );
  }

  async function choose(onset) {
    [chosen, feed.data] = [onset, undefined];
    await feed.refresh();
    redraw();
    if (onset) node.focus();
  }

  return { node, feed, draw, choose, close: () => chart?.close() };
}
