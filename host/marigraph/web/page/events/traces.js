// De-tided traces that are stacked on one time axis, so that a wave can be followed from station to station.

import { timeTicks } from "../charts/time_axis.js";
import { element } from "../common/dom.js";
import { SECONDS_PER_MINUTE, formatMetres } from "../common/format.js";
import { parseTime } from "../common/time.js";

// A trace is drawn in these units, and then stretched to its cell.
const WIDTH = 1000;
const HALF_HEIGHT = 20;
const MIN_AMPLITUDE_M = 0.25; // This makes a calm sea look calm.
const MIN_LEAD_IN_S = 10 * SECONDS_PER_MINUTE;
const TICK_SPACING_PX = 64;
const LABEL_MARGIN = 0.04; // A tick within this fraction of either end has no room for its label.

export class TraceStack {
  /** `widthPx` is about how wide the traces are on the screen. */
  constructor(event, widthPx) {
    const firstArrival = parseTime(event.arrivals[0].arrival);
    const until = Math.max(parseTime(event.until), firstArrival + SECONDS_PER_MINUTE);
    const leadIn = Math.max(MIN_LEAD_IN_S, 0.05 * (until - firstArrival));
    this.since = Math.max(parseTime(event.since), firstArrival - leadIn);
    this.until = until;
    this.ticks = timeTicks(this.since, until, Math.max(widthPx / TICK_SPACING_PX, 3));
  }

  axis() {
    const labels = this.ticks
      .map((tick) => ({ ...tick, fraction: this.#x(tick.time) / WIDTH }))
      .filter(({ fraction }) => fraction > LABEL_MARGIN && fraction < 1 - LABEL_MARGIN)
      .map(({ fraction, label }) => element("text", { x: `${(100 * fraction).toFixed(2)}%`, y: "75%" }, label));
    return element("svg.time-axis", { "aria-hidden": "true" }, labels);
  }

  /** Draw one station's trace at its own scale, with a mark at its arrival if it has one. */
  trace({ station, time, departure, arrival }) {
    const points = time
      .map((text, row) => ({ time: parseTime(text), value: departure[row] }))
      .filter((point) => point.time >= this.since);
    const largest = Math.max(0, ...points.map((point) => Math.abs(point.value ?? 0)));
    const attributes = {
      viewBox: `0 ${-HALF_HEIGHT} ${WIDTH} ${2 * HALF_HEIGHT}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `${station}: up to ${formatMetres(largest)} from the tide`,
    };
    const verticalLine = (at) => `M${this.#x(at).toFixed(1)} ${-HALF_HEIGHT}V${HALF_HEIGHT}`;
    return element(
      "svg.trace",
      attributes,
      element("path.grid", { d: `M0 0H${WIDTH}${this.ticks.map((tick) => verticalLine(tick.time)).join("")}` }),
      element("path.water", { d: this.#path(points, Math.max(largest, MIN_AMPLITUDE_M)) }),
      arrival && element("path.arrival", { d: verticalLine(parseTime(arrival)) }),
    );
  }

  #x(time) {
    return (WIDTH * (time - this.since)) / (this.until - this.since);
  }

  #path(points, amplitude) {
    const commands = points.map(({ time, value }, index) => {
      if (value == null) {
        return "";
      }
      const command = points[index - 1]?.value == null ? "M" : "L";
      return `${command}${this.#x(time).toFixed(1)} ${((-(HALF_HEIGHT - 1) * value) / amplitude).toFixed(1)}`;
    });
    return commands.join("");
  }
}
