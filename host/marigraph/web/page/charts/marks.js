// What is painted on a chart besides its lines.

import { clamp, formatMetres } from "../common/format.js";
import { canvasFont, themeValue } from "./theme.js";

const LINE_HEIGHT_PX = 15;
const LABEL_MARGIN_PX = 5;
const LABEL_GAP_PX = 12;
const CROSS_RADIUS_PX = 4;
const TICK_HEIGHT_PX = 8;

/** Call `paint` with the canvas `context`, the plot's `width` and `height`, and `x(time)` and `y(value)`, in CSS pixels. */
function paintInPlot(chart, paint) {
  const context = chart.ctx;
  const pixelRatio = context.canvas.width / chart.width;
  const width = chart.bbox.width / pixelRatio;
  const height = chart.bbox.height / pixelRatio;
  context.save();
  context.setTransform(pixelRatio, 0, 0, pixelRatio, chart.bbox.left, chart.bbox.top);
  context.beginPath();
  context.rect(0, 0, width, height);
  context.clip();
  context.setLineDash([]);
  context.font = canvasFont({ weight: 600 });
  context.textAlign = "left";
  context.textBaseline = "alphabetic";
  context.lineWidth = 1;
  context.lineJoin = "round";
  paint({ context, width, height, x: (time) => chart.valToPos(time, "x"), y: (value) => chart.valToPos(value, "y") });
  context.restore();
}

function drawLine(context, colour, dash, from, to) {
  context.strokeStyle = themeValue(colour);
  context.setLineDash(dash);
  context.beginPath();
  context.moveTo(...from);
  context.lineTo(...to);
  context.stroke();
  context.setLineDash([]);
}

/** Draw text with a halo, so that it can be read over a line. */
function drawLabel(context, colour, text, left, baseline) {
  context.save();
  context.strokeStyle = themeValue("card");
  context.fillStyle = themeValue(colour);
  context.lineWidth = 3;
  context.strokeText(text, left, baseline);
  context.fillText(text, left, baseline);
  context.restore();
}

/** Mark a time with a dotted line, labelled at its foot because thresholds are labelled at the top. */
export function markTime(chart, time, text) {
  paintInPlot(chart, ({ context, width, height, x }) => {
    const left = x(time);
    if (left > width) {
      return;
    }
    drawLine(context, "faint", [2, 3], [left, 0], [left, height]);
    const textWidth = context.measureText(text).width;
    const fitsOnRight = left + textWidth + 2 * LABEL_MARGIN_PX < width;
    const textLeft = fitsOnRight ? left + LABEL_MARGIN_PX : left - LABEL_MARGIN_PX - textWidth;
    drawLabel(context, "faint", text, textLeft, height - LABEL_MARGIN_PX);
  });
}

export function markZero(chart) {
  paintInPlot(chart, ({ context, width, y }) => drawLine(context, "faint", [], [0, y(0)], [width, y(0)]));
}

export function markLatest(chart, time, level, colour) {
  paintInPlot(chart, ({ context, x, y }) => {
    context.fillStyle = themeValue(colour);
    context.strokeStyle = themeValue("card");
    context.lineWidth = 2;
    context.beginPath();
    context.arc(x(time), y(level), 5, 0, 2 * Math.PI);
    context.fill();
    context.stroke();
  });
}

/** Shade each period, which is a pair of times. */
export function shadeAlerts(chart, periods) {
  paintInPlot(chart, ({ context, height, x }) => {
    context.fillStyle = themeValue("alert-shade");
    for (const [since, until] of periods) {
      context.fillRect(x(since), 0, Math.max(x(until) - x(since), 2), height);
    }
  });
}

/** Draw and label each threshold. One that is off the scale is named at the edge, with an arrow. */
export function markThresholds(chart, thresholds) {
  paintInPlot(chart, ({ context, width, height, y }) => {
    const highestFirst = Object.entries(thresholds).sort(([, a], [, b]) => b.level - a.level);
    const labels = [];
    context.lineWidth = 1.5;
    for (const [name, { level }] of highestFirst) {
      drawLine(context, "threshold", [7, 4], [0, y(level)], [width, y(level)]);
      const text = `${offScaleArrow(y(level), height)}${name} ${formatMetres(level)}`;
      const baseline = clamp(y(level) - LABEL_MARGIN_PX, LINE_HEIGHT_PX, height - LINE_HEIGHT_PX);
      labels.push(placeLabel({ text, baseline, width: context.measureText(text).width }, labels, width));
    }
    for (const label of labels) {
      drawLabel(context, "threshold", label.text, label.left, label.baseline);
    }
  });
}

function offScaleArrow(top, height) {
  if (top < 0) {
    return "↑ ";
  }
  return top > height ? "↓ " : "";
}

/** Move a label to the right of those on its line, or down a line where there is no room, so that none overlap. */
function placeLabel(label, placed, plotWidth) {
  const sameLine = placed.filter((other) => Math.abs(other.baseline - label.baseline) < LINE_HEIGHT_PX);
  const left = Math.max(LABEL_MARGIN_PX, ...sameLine.map((other) => other.left + other.width + LABEL_GAP_PX));
  if (sameLine.length && left + label.width > plotWidth) {
    return placeLabel({ ...label, baseline: label.baseline + LINE_HEIGHT_PX }, placed, plotWidth);
  }
  return { ...label, left };
}

/** Draw a cross at each rejected reading, kept on the scale, or a tick along the foot where it has no value. */
export function markRejected(chart, times, rejectedCounts, readings) {
  paintInPlot(chart, ({ context, height, x, y }) => {
    context.strokeStyle = themeValue("rejected");
    context.lineWidth = 1.5;
    context.beginPath();
    times.forEach((time, row) => {
      if (!rejectedCounts[row]) {
        return;
      }
      const left = x(time);
      if (readings[row] == null || chart.scales.y.min == null) {
        context.moveTo(left, height);
        context.lineTo(left, height - TICK_HEIGHT_PX);
        return;
      }
      const top = clamp(y(readings[row]), CROSS_RADIUS_PX, height - CROSS_RADIUS_PX);
      for (const rise of [-CROSS_RADIUS_PX, CROSS_RADIUS_PX]) {
        context.moveTo(left - CROSS_RADIUS_PX, top - rise);
        context.lineTo(left + CROSS_RADIUS_PX, top + rise);
      }
    });
    context.stroke();
  });
}

export function markEmpty(chart, text) {
  paintInPlot(chart, ({ context, width, height }) => {
    context.textAlign = "center";
    context.font = canvasFont({ scale: 1.15 });
    drawLabel(context, "faint", text, width / 2, height / 2);
  });
}
