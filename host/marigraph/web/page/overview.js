// All stations, worst first. The host sorts, searches and pages them, so thousands cost no more than fifty.

import { CONDITIONS, SAID_ALREADY, aged, badge, levelText, trendText } from "./conditions.js";
import { fill, h } from "./dom.js";
import { Feed, query, stationLink } from "./feed.js";
import { NONE, count, duration, metres, seconds, weekday, zone } from "./format.js";
import { Sparkline } from "./sparkline.js";

const PAGE = 50;
const SPARKLINES_A_SECOND = 12;
const asked = { search: "", condition: "", offset: 0 }; // kept while a station is looked at

export function overview(root, summary, redraw) {
  const sparklines = new Map();
  const list = new Feed(
    () => `stations${query({ ...asked, limit: PAGE })}`,
    2,
    ({ stations, matched }) => {
      if (asked.offset && asked.offset >= matched) return ask({});
      const kept = new Map(sparklines);
      sparklines.clear();
      for (const station of stations) {
        sparklines.set(
          station.station,
          Object.assign(kept.get(station.station) ?? new Sparkline(station), { station }),
        );
      }
      redraw();
    },
  );
  const ask = (changes) => {
    Object.assign(asked, { offset: 0 }, changes);
    list.refresh();
  };
  const search = h("input", {
    type: "search",
    placeholder: "Find a station",
    "aria-label": "Find a station",
    maxlength: 64,
  });
  search.value = asked.search;
  search.oninput = () => ask({ search: search.value });
  const [headline, filters, rows] = [
    h("div.headline"),
    h("div.filters", { role: "group", "aria-label": "Show only" }),
    h("div.card.list"),
  ];
  root.append(headline, h("div.tools", filters, search), rows);

  function draw(lost) {
    if (!summary.data || !list.data) return;
    const counts = lost ? unknown(summary.data.counts) : summary.data.counts;
    const { stations, matched } = list.data;
    fill(headline, verdict(counts));
    fill(filters, chips(counts, ask));
    fill(
      rows,
      stations.length > 0
        ? stationTable(stations.map((each) => row(aged(each, list.age, lost), sparklines.get(each.station))))
        : h(
            "p.empty",
            asked.search || asked.condition
              ? "No station matches."
              : "A gauge appears here by itself once it publishes to this host's broker.",
          ),
      matched > PAGE && pager(matched, ask),
    );
  }

  // Only the rows on the screen ask for their last day, and only a few at a time.
  const inSight = {
    tick() {
      const near = (row) => Math.abs(row.getBoundingClientRect().top - innerHeight / 2) < innerHeight;
      const due = [...rows.querySelectorAll("tbody tr")].filter(near).map((row) => sparklines.get(row.dataset.station));
      due
        .filter((each) => each && (!each.answered || each.age > each.every))
        .slice(0, SPARKLINES_A_SECOND)
        .forEach((each) => each.tick());
    },
    stop: () => sparklines.forEach((each) => each.stop()),
  };
  return { title: "", feeds: [list, inSight], draw, close() {} };
}

function unknown({ alert, crossed, archive, ...rest }) {
  return { alert, crossed, archive, unknown: sum(rest) };
}

function sum(counts) {
  return Object.values(counts).reduce((total, n) => total + n, 0);
}

function verdict(counts) {
  const gauges = sum(counts) - counts.archive;
  const sentences = {
    alert: (n) => `Tsunami alert at ${count(n, "station")}`,
    crossed: (n) => `The water is past a threshold at ${count(n, "station")}`,
    unknown: (n) => `The water is unknown at ${count(n, "station")}`,
    expected: (n) => `A crossing is forecast at ${count(n, "station")}`,
    trouble: (n) => `${count(n, "gauge")} ${n === 1 ? "needs" : "need"} attention`,
  };
  const [worst, ...others] = Object.keys(sentences)
    .filter((each) => counts[each])
    .map((each) => sentences[each](counts[each]));
  const calm = gauges === 1 ? "The gauge sees calm water" : `All ${count(gauges, "gauge")} see calm water`;
  const rest = worst ? others.map((each) => `${each}. `).join("") : gauges > 0 && "Nothing needs doing.";
  return [h("h1", worst ?? (gauges ? calm : "No gauge has been heard yet")), rest && h("p", rest)];
}

function chips(counts, ask) {
  const chip = (condition, label, n) =>
    h(
      `button.chip.${condition}`,
      { "aria-pressed": String(asked.condition === condition), "data-key": label, onclick: () => ask({ condition }) },
      h("b", n.toLocaleString("en")),
      ` ${label}`,
    );
  const present = Object.entries(CONDITIONS).filter(([name]) => counts[name] || name === asked.condition);
  return [chip("", "All", sum(counts)), present.map(([name, { label }]) => chip(name, label, counts[name] ?? 0))];
}

function stationTable(rows) {
  const headings = [
    "Station",
    "Condition",
    "Level",
    "Trend",
    "Last 24 h",
    "Alert",
    "Last record",
    `Next high water (${zone()})`,
  ];
  return h(
    "table.stations",
    h(
      "thead",
      h(
        "tr",
        headings.map((each) => h("th", { scope: "col" }, each)),
      ),
    ),
    h("tbody", rows),
  );
}

function row(station, sparkline) {
  const { condition, troubles, alert, age, next_high_water: high } = station;
  const more = troubles.filter((each) => each.text !== station.why && !SAID_ALREADY.includes(each.kind));
  return h(
    `tr.${condition}.${station.stale ? "stale" : ""}`,
    { "data-station": station.station },
    h(
      "th.name",
      { scope: "row" },
      h("a", { href: stationLink(station.station), "data-key": station.station }, station.station),
    ),
    h("td.state", badge(condition)),
    h("td.level", levelText(station)),
    h("td.trend", trendText(station)),
    h("td.day", sparkline.draw()),
    h("td.scale", alert == null ? (condition === "archive" ? NONE : "unknown") : `${alert} of 10`),
    h("td.age", age == null ? "never" : `${duration(age)} ago`),
    h("td.high", high ? [weekday(seconds(high.time)), h("span", ` ${metres(high.level)}`)] : NONE),
    condition !== "calm" &&
      h(
        "td.why",
        station.why,
        more.length > 0 && h("span", ` ${more[0].text}`, more.length > 1 && ` And ${more.length - 1} more.`),
      ),
  );
}

function pager(matched, ask) {
  const turn = (label, offset) =>
    h(
      "button",
      { "data-key": label, disabled: (offset < 0 || offset >= matched) && "disabled", onclick: () => ask({ offset }) },
      label,
    );
  const shown = `${asked.offset + 1} to ${Math.min(asked.offset + PAGE, matched)} of ${matched.toLocaleString("en")}`;
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    turn("Previous", asked.offset - PAGE),
    shown,
    turn("Next", asked.offset + PAGE),
  );
}
