// The long-term trend, once the record is long enough to have one: annual means, and the line through them.

import { fill, h } from "../dom.js";
import { Feed, stationPath } from "../feed.js";
import { HOUR, YEAR, number } from "../format.js";
import { colour, padded, plot } from "./plot.js";

const middleOf = (year) => Date.UTC(year, 6, 2) / 1000;

export function trendCard(name) {
  const [heading, box, notes] = [h("h2"), h("div"), h("p.caption")];
  const node = h("section.card.long-term", { hidden: "hidden" }, heading, box, notes);
  const feed = new Feed(() => stationPath(name, "/trend"), HOUR, show);
  let chart;

  function show({ relative, year, level, line, notes: sentences }) {
    node.hidden = !relative;
    if (!relative) return;
    const rate = `${number(relative.rate, 2, "", true)} ± ${number(relative.ci95, 2, "mm/yr")}`;
    fill(heading, "Long-term trend", h("span.reading", rate));
    fill(notes, `Of the sea against the land, with its 95% interval. ${sentences.join(" ")}`);
    const text = (column) => (i) => number(chart.data[column][i], 3, "m");
    chart?.close();
    box.replaceChildren();
    box.hidden = !year.length;
    chart = plot(box, {
      lines: [
        { label: "Trend", colour: "forecast", width: 2, text: text(1) },
        {
          label: "Annual mean",
          colour: "level",
          width: 0,
          points: { show: true, space: 0, size: 6, fill: colour("level") },
          text: text(2),
        },
      ],
      period: () => [middleOf(year[0]) - YEAR, middleOf(year.at(-1)) + YEAR],
      range: (low, high) => padded(low, high, 0.05),
      decimals: 2,
    });
    chart.setData([year.map(middleOf), line, level]);
  }

  return { node, feed, close: () => chart?.close() };
}
