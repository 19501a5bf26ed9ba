// The first page: the present event, the map, and all stations, worst first.
//
// The host sorts, searches and pages the stations, so thousands cost the browser no more than fifty.

import { Poller, queryString } from "../common/api.js";
import { CONDITIONS, ageStation } from "../common/conditions.js";
import { element, focusByKey, render } from "../common/dom.js";
import { loadListPosition, replaceParameters, saveListPosition } from "../common/routes.js";
import { createEventPanel } from "../events/panel.js";
import { currentCounts, filterButtons, headline } from "./headline.js";
import { Sparkline } from "./sparkline.js";
import { stationTable } from "./station_table.js";

const PAGE_SIZE = 50;
const POLL_S = 2;
const MAX_EVENT_ROWS = 14;
const MAX_SEARCH_LENGTH = 64;
const SPARKLINES_PER_SECOND = 12;

export function createNetworkView({ root, parameters, summary, redraw }) {
  const query = readQuery(parameters);
  const list = new Poller(listPath, POLL_S, onList);
  const getEventId = () => summary.data?.banners.find((banner) => banner.event)?.event;
  const eventPanel = createEventPanel(getEventId, redraw, { maxRows: MAX_EVENT_ROWS });
  const sparklines = new Map();
  const headlineBox = element("div.headline");
  const filterBox = element("div.filters", { role: "group", "aria-label": "Show only" });
  const listBox = element("div.card.list");
  const searchBox = element("input", {
    type: "search",
    placeholder: "Find a station",
    "aria-label": "Find a station",
    "data-key": "search",
    maxlength: MAX_SEARCH_LENGTH,
    value: query.search,
    oninput: () => changeQuery({ search: searchBox.value }),
  });
  root.append(eventPanel.node, headlineBox, element("div.tools", filterBox, searchBox), listBox);
  let positionToRestore = loadListPosition();
  addEventListener("pagehide", savePosition);

  function listPath() {
    return `stations${queryString({ ...query, limit: PAGE_SIZE })}`;
  }

  function hash() {
    return `#/${queryString(query)}`;
  }

  async function changeQuery(changes) {
    Object.assign(query, { offset: 0 }, changes);
    replaceParameters(query);
    await list.refresh();
    redraw();
  }

  function onList({ stations, matched }) {
    if (query.offset > 0 && query.offset >= matched) {
      changeQuery({ offset: 0 });
    }
    const previous = new Map(sparklines);
    sparklines.clear();
    for (const station of stations) {
      const sparkline = previous.get(station.station) ?? new Sparkline(station);
      sparkline.station = station;
      sparklines.set(station.station, sparkline);
    }
    redraw();
  }

  function savePosition() {
    const position = { hash: hash(), scrollY, focusKey: document.activeElement.dataset.key, event: getEventId() };
    saveListPosition(positionToRestore ?? position);
  }

  /** Go back to where the list was left, unless an event has begun since: that is at the top, and must be seen. */
  function restorePosition() {
    if (positionToRestore.hash === hash() && positionToRestore.event === getEventId()) {
      scrollTo(0, positionToRestore.scrollY);
      focusByKey(root, positionToRestore.focusKey ?? "");
    }
    positionToRestore = null;
  }

  function listContent(isOutOfDate) {
    if (list.error && list.dataPath !== listPath()) {
      return element("p.empty", `These stations cannot be listed. ${list.error.message}`);
    }
    if (!list.data) {
      return element("p.empty", "Loading");
    }
    if (list.data.matched === 0) {
      const hint = "A gauge appears here by itself once it publishes to this host's broker.";
      return element("p.empty", query.search || query.condition ? "No station matches." : hint);
    }
    const stations = list.data.stations.map((station) => ageStation(station, list.age, isOutOfDate));
    // The pager counts the rows that are shown, which are those of the last response and not of a pending request.
    const offset = Number(new URLSearchParams(list.dataPath.split("?")[1]).get("offset"));
    return [stationTable(stations, sparklines), pager(offset, list.data.matched, changeQuery)];
  }

  function draw(isOutOfDate) {
    eventPanel.draw();
    if (summary.data) {
      const counts = currentCounts(summary.data, isOutOfDate);
      const chooseCondition = (condition) => changeQuery({ condition });
      render(headlineBox, headline(summary.data, counts));
      render(filterBox, filterButtons(summary.data, counts, query.condition, chooseCondition));
    }
    render(listBox, listContent(isOutOfDate));
    if (positionToRestore && summary.data && list.data && eventPanel.isLoaded()) {
      restorePosition();
    }
  }

  // Only the rows near the screen request their last day, and only a few at a time.
  const sparklinePoller = {
    tick() {
      const isNearScreen = (row) => Math.abs(row.getBoundingClientRect().top - innerHeight / 2) < innerHeight;
      const rows = [...listBox.querySelectorAll("tbody tr")].filter(isNearScreen);
      const due = rows.map((row) => sparklines.get(row.dataset.station)).filter((sparkline) => sparkline?.isDue);
      due.slice(0, SPARKLINES_PER_SECOND).forEach((sparkline) => sparkline.poller.tick());
    },
    stop() {
      sparklines.forEach((sparkline) => sparkline.poller.stop());
    },
  };

  function close() {
    savePosition();
    removeEventListener("pagehide", savePosition);
    eventPanel.close();
  }

  return { title: "", pollers: [list, ...eventPanel.pollers, sparklinePoller], draw, close };
}

function readQuery(parameters) {
  const condition = parameters.get("condition");
  return {
    search: (parameters.get("search") ?? "").slice(0, MAX_SEARCH_LENGTH),
    condition: Object.hasOwn(CONDITIONS, condition) ? condition : "",
    offset: Math.max(parseInt(parameters.get("offset")) || 0, 0),
  };
}

function pager(offset, matched, changeQuery) {
  if (matched <= PAGE_SIZE) {
    return null;
  }

  function button(label, newOffset, isAllowed) {
    const onclick = () => changeQuery({ offset: newOffset });
    return element("button", { "data-key": label, disabled: !isAllowed && "disabled", onclick }, label);
  }

  return element(
    "nav.pager",
    { "aria-label": "Pages" },
    button("Previous", Math.max(offset - PAGE_SIZE, 0), offset > 0),
    `${offset + 1} to ${Math.min(offset + PAGE_SIZE, matched)} of ${matched.toLocaleString("en")}`,
    button("Next", offset + PAGE_SIZE, offset + PAGE_SIZE < matched),
  );
}
