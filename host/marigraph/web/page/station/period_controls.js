// The buttons and the date form that choose the period of a station's charts.

import { element, render } from "../common/dom.js";
import { fromWallClock, parseTime, toWallClock, zoneName } from "../common/time.js";
import { PRESETS } from "./zoom.js";

const WHOLE_RECORD_MARGIN = 0.01; // This fraction of the record's length is added at each end.

export function showWholeRecord(zoom, station) {
  const first = parseTime(station.first);
  const last = parseTime(station.last);
  const margin = WHOLE_RECORD_MARGIN * (last - first);
  zoom.show(first - margin, last + margin);
}

/** Return the row of `buttons`, the date `form` that one of them opens, and `draw(station)`. */
export function createPeriodControls(zoom) {
  const buttons = element("div.tools");
  const dateForm = createDateForm(zoom);

  function presetButton([label, window]) {
    const onclick = () => zoom.follow(window);
    return element("button", { "aria-pressed": String(zoom.isShowing(window)), onclick }, label);
  }

  function symbolButton(symbol, label, onclick) {
    return element("button", { "aria-label": label, title: label, onclick }, symbol);
  }

  function draw(station) {
    const isArchive = station.condition === "archive";
    const presets = Object.entries(PRESETS).filter(([label]) => !(isArchive && label === "Forecast"));
    const toggleDates = () => {
      dateForm.toggle();
      draw(station);
    };
    render(
      buttons,
      element(
        "div.segments",
        { role: "group", "aria-label": "Period" },
        presets.map(presetButton),
        station.last && element("button", { onclick: () => showWholeRecord(zoom, station) }, "All"),
      ),
      element(
        "div.segments",
        symbolButton("←", "Earlier", () => zoom.shift(-0.5)),
        symbolButton("−", "Zoom out", () => zoom.scale(2)),
        symbolButton("+", "Zoom in", () => zoom.scale(0.5)),
        symbolButton("→", "Later", () => zoom.shift(0.5)),
        element("button", { "aria-expanded": String(!dateForm.node.hidden), onclick: toggleDates }, "Dates"),
        element(
          `button.${zoom.followsPresent ? "" : "highlighted"}`,
          { onclick: () => zoom.goToPresent() },
          isArchive ? "End" : "Now",
        ),
      ),
    );
  }

  return { buttons, form: dateForm.node, draw };
}

function createDateForm(zoom) {
  const limits = { type: "datetime-local", required: "required", min: "1720-01-01T00:00", max: "2150-01-01T00:00" };
  const since = element("input", limits);
  const until = element("input", limits);
  const node = element(
    "form.dates",
    { hidden: "hidden" },
    element("label", "From ", since),
    element("label", `to (${zoneName()}) `, until),
    element("button", "Show"),
  );
  node.onsubmit = (event) => {
    event.preventDefault();
    const times = [since, until].map((input) => fromWallClock(input.valueAsNumber));
    zoom.show(Math.min(...times), Math.max(...times));
  };

  function toggle() {
    node.hidden = !node.hidden;
    const [start, end] = zoom.period.map((time) => toWallClock(time).toISOString().slice(0, "0000-00-00T00:00".length));
    since.value = start;
    until.value = end;
  }

  return { node, toggle };
}
