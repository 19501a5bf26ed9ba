// One station's page.

import { aged } from "../conditions.js";
import { fill, h } from "../dom.js";
import { Feed, stationPath } from "../feed.js";
import { HOUR, seconds } from "../format.js";
import * as cards from "./cards.js";
import { charts } from "./charts.js";
import { heading, tiles } from "./tiles.js";
import { trendCard } from "./trend.js";
import { wavePanel } from "./wave.js";

export function stationView(root, name, options, redraw) {
  const feed = (rest, every, onData = redraw) => new Feed(() => stationPath(name, rest), every, onData);
  const known = {
    station: feed("", 2, (station) => {
      redraw();
      follow(station);
    }),
    alerts: feed("/alerts", 30),
    forecast: feed("/forecast", 20, () => graphs.show()),
    scores: feed("/scores", 300),
    notices: feed("/notices", 30),
    corrections: feed("/corrections", 60),
  };
  // By the gauge's clock, which in a simulation is far from this device's.
  const now = () => seconds(known.station.data.now) + known.station.age;
  const graphs = charts(name, options, now, known);
  const wave = wavePanel(name, now, known, redraw);
  const trend = trendCard(name);
  const [top, numbers, foot] = [h("div.headline"), h("dl.tiles"), h("div.cards")];
  const body = h("div.station", { hidden: "hidden" }, numbers, wave.node, graphs.nodes, foot, trend.node);
  root.append(top, body);

  let before;
  /** What the slower feeds hold changes with the condition. A station that is only history opens on all of it. */
  function follow({ condition, alert, first, last }) {
    if (before && before !== `${condition} ${alert}`) [known.alerts, known.notices].forEach((each) => each.refresh());
    if (before !== `${condition} ${alert}`) wave.feed.refresh();
    if (!before && condition === "archive" && last && !String(options)) graphs.zoom.show(seconds(first), seconds(last));
    before = `${condition} ${alert}`;
  }

  function showAlert({ onset, ended }) {
    graphs.zoom.show(seconds(onset) - HOUR, (seconds(ended) ?? now()) + HOUR / 2);
    wave.choose(onset);
  }

  function draw(lost) {
    const { data, error, age } = known.station;
    body.hidden = !data;
    if (!data)
      return fill(
        top,
        h("div.title", h("a.back", { href: "#/" }, "← All stations"), h("h1", name)),
        h("p", error?.text ?? "Loading"),
      );
    const station = aged(data, age, lost);
    fill(top, heading(station));
    fill(numbers, tiles(station, now()));
    wave.draw();
    graphs.draw(station);
    fill(
      foot,
      known.forecast.answered && cards.waters(name, known.forecast.data, now()),
      known.scores.answered && cards.scores(known.scores.data),
      known.alerts.answered && cards.alerts(known.alerts.data, showAlert),
      cards.gauge(station),
      cards.notices(known.notices.data ?? [], known.corrections.data ?? []),
    );
  }

  function close() {
    graphs.close();
    wave.close();
    trend.close();
  }

  return { title: name, feeds: [...Object.values(known), wave.feed, ...graphs.feeds, trend.feed], draw, close };
}
