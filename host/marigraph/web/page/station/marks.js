// What is painted on a chart besides its lines.

import { metres } from "../format.js";
import { colour, font } from "./plot.js";

/** `paint` gets the pen, the plot's box, and the pixels of a time and a level, all in CSS pixels. */
function within(chart, paint) {
  const pen = chart.ctx;
  const ratio = pen.canvas.width / chart.width;
  const box = { width: chart.bbox.width / ratio, height: chart.bbox.height / ratio };
  pen.save();
  pen.setTransform(ratio, 0, 0, ratio, chart.bbox.left, chart.bbox.top);
  pen.beginPath();
  pen.rect(0, 0, box.width, box.height);
  pen.clip();
  pen.setLineDash([]);
  Object.assign(pen, {
    font: font(1, 600),
    textAlign: "left",
    textBaseline: "alphabetic",
    lineWidth: 1,
    lineJoin: "round",
  });
  paint(
    pen,
    box,
    (time) => chart.valToPos(time, "x"),
    (level) => chart.valToPos(level, "y"),
  );
  pen.restore();
}

function line(pen, name, dash, ...ends) {
  pen.strokeStyle = colour(name);
  pen.setLineDash(dash);
  pen.beginPath();
  pen.moveTo(ends[0], ends[1]);
  pen.lineTo(ends[2], ends[3]);
  pen.stroke();
  pen.setLineDash([]);
}

/** With a halo, so that it can be read over a line. */
function label(pen, name, text, x, y) {
  pen.save();
  Object.assign(pen, { strokeStyle: colour("card"), fillStyle: colour(name), lineWidth: 3 });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
  pen.restore();
}

export function markTime(chart, time, text, name = "faint") {
  within(chart, (pen, box, x) => {
    line(pen, name, [2, 3], x(time), 0, x(time), box.height);
    const fits = x(time) + pen.measureText(text).width + 8 < box.width;
    pen.textAlign = fits ? "left" : "right";
    if (x(time) <= box.width) label(pen, name, text, x(time) + (fits ? 5 : -5), 13);
  });
}

export function markZero(chart) {
  within(chart, (pen, box, _, y) => line(pen, "faint", [], 0, y(0), box.width, y(0)));
}

export function markLatest(chart, time, level, name) {
  within(chart, (pen, _, x, y) => {
    Object.assign(pen, { fillStyle: colour(name), strokeStyle: colour("card"), lineWidth: 2 });
    pen.beginPath();
    pen.arc(x(time), y(level), 5, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  });
}

export function shadeAlerts(chart, periods) {
  within(chart, (pen, box, x) => {
    pen.fillStyle = colour("alert-shade");
    for (const [since, until] of periods) pen.fillRect(x(since), 0, Math.max(x(until) - x(since), 2), box.height);
  });
}

/** One that is off the scale is named at the edge, with an arrow. */
export function markThresholds(chart, thresholds) {
  within(chart, (pen, box, _, y) => {
    const stacked = { "↑": 0, "↓": 0 };
    pen.lineWidth = 1.5;
    for (const [name, { level }] of Object.entries(thresholds)) {
      const text = `${name} ${metres(level)}`;
      const arrow = y(level) < 0 ? "↑" : y(level) > box.height ? "↓" : null;
      line(pen, "threshold", [7, 4], 0, y(level), box.width, y(level));
      if (!arrow) label(pen, "threshold", text, 6, y(level) + (y(level) < 18 ? 15 : -5));
      else
        label(
          pen,
          "threshold",
          `${arrow} ${text}`,
          6,
          arrow === "↑" ? 13 + 15 * stacked[arrow]++ : box.height - 14 - 15 * stacked[arrow]++,
        );
    }
  });
}

/** A cross at the rejected reading, kept on the scale; a tick along the foot where it has no value of its own. */
export function markRejected(chart, times, rejected, readings) {
  within(chart, (pen, box, x, y) => {
    Object.assign(pen, { strokeStyle: colour("rejected"), lineWidth: 1.5 });
    pen.beginPath();
    times.forEach((time, i) => {
      if (!rejected[i]) return;
      const across = x(time);
      if (readings[i] == null || chart.scales.y.min == null) {
        pen.moveTo(across, box.height);
        pen.lineTo(across, box.height - 8);
        return;
      }
      const down = Math.min(Math.max(y(readings[i]), 5), box.height - 5);
      for (const side of [-4, 4]) {
        pen.moveTo(across - 4, down - side);
        pen.lineTo(across + 4, down + side);
      }
    });
    pen.stroke();
  });
}

export function markEmpty(chart, text) {
  within(chart, (pen, box) => {
    Object.assign(pen, { textAlign: "center", font: font(1.15) });
    label(pen, "faint", text, box.width / 2, box.height / 2);
  });
}
