// Zooming and moving a chart's period by keys, wheel, mouse and touch.

import { clamp } from "../common/format.js";

const MIN_DRAG_PX = 6; // A shorter drag is a click.
const MIN_PINCH_PX = 20;
const WHEEL_PX_PER_ZOOM = 100;
const MAX_WHEEL_ZOOM = 0.5; // This is the natural logarithm of the largest zoom that one wheel event can make.

export function addGestures(chart, zoom) {
  addKeys(chart, zoom);
  addWheel(chart, zoom);
  addMouse(chart, zoom);
  addTouch(chart, zoom);
}

function timeAt(chart, clientX) {
  return chart.posToVal(clientX - chart.over.getBoundingClientRect().left, "x");
}

function addKeys(chart, zoom) {
  const actions = {
    ArrowLeft: () => zoom.shift(-0.25),
    ArrowRight: () => zoom.shift(0.25),
    "+": () => zoom.scale(0.5),
    "=": () => zoom.scale(0.5),
    "-": () => zoom.scale(2),
    End: () => zoom.goToPresent(),
    ",": () => stepCursor(chart, -1),
    ".": () => stepCursor(chart, 1),
  };
  chart.over.tabIndex = 0;
  chart.over.onkeydown = (event) => {
    if (actions[event.key] && !(event.ctrlKey || event.metaKey || event.altKey)) {
      event.preventDefault();
      actions[event.key]();
    }
  };
}

function stepCursor(chart, rows) {
  const width = chart.over.clientWidth;
  const row = chart.cursor.idx ?? chart.posToIdx(width / 2);
  const left = chart.valToPos(chart.data[0][row + rows], "x");
  if (left >= 0 && left <= width) {
    chart.setCursor({ left, top: 10 }, true, true);
  }
}

/** The plain wheel is left to scroll the page. A touchpad's pinch comes as a wheel event with Ctrl. */
function addWheel(chart, zoom) {
  function onWheel(event) {
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      event.preventDefault();
      zoom.shift((event.deltaX || event.deltaY) / chart.over.clientWidth);
    } else if (event.ctrlKey || event.metaKey) {
      event.preventDefault();
      const factor = Math.exp(clamp(event.deltaY / WHEEL_PX_PER_ZOOM, -MAX_WHEEL_ZOOM, MAX_WHEEL_ZOOM));
      zoom.scale(factor, timeAt(chart, event.clientX));
    }
  }
  chart.over.addEventListener("wheel", onWheel, { passive: false });
}

function addMouse(chart, zoom) {
  chart.over.ondblclick = (event) => zoom.scale(4, timeAt(chart, event.clientX));
  chart.over.onmousedown = (event) => {
    if (event.button === 0) {
      selectPeriod(chart, zoom, event.clientX);
    }
  };
}

/** Shade the period that the mouse is dragged across, and zoom to it when the button is released. */
function selectPeriod(chart, zoom, startX) {
  const box = chart.over.getBoundingClientRect();
  const listeners = new AbortController();

  function selection(event) {
    const endX = clamp(event.clientX, box.left, box.right);
    return { left: Math.min(startX, endX), width: Math.abs(endX - startX) };
  }

  function shade({ left, width }) {
    chart.setSelect({ left: left - box.left, width, top: 0, height: box.height });
  }

  function finish({ left, width }) {
    listeners.abort();
    shade({ left, width: 0 });
    if (width >= MIN_DRAG_PX) {
      zoom.show(timeAt(chart, left), timeAt(chart, left + width));
    }
  }

  addEventListener("mousemove", (event) => shade(selection(event)), { signal: listeners.signal });
  addEventListener("mouseup", (event) => finish(selection(event)), { signal: listeners.signal });
}

function addTouch(chart, zoom) {
  const touchPositions = new Map();
  const release = (event) => {
    touchPositions.delete(event.pointerId);
  };
  chart.over.onpointerup = release;
  chart.over.onpointercancel = release;
  chart.over.onpointerdown = (event) => {
    if (event.pointerType === "touch") {
      touchPositions.set(event.pointerId, event.clientX);
    }
  };
  chart.over.onpointermove = ({ pointerId, clientX }) => {
    if (!touchPositions.has(pointerId)) {
      return;
    }
    const previousX = touchPositions.get(pointerId);
    const otherId = [...touchPositions.keys()].find((id) => id !== pointerId);
    const otherX = touchPositions.get(otherId);
    touchPositions.set(pointerId, clientX);
    if (otherX == null) {
      zoom.shift((previousX - clientX) / chart.over.clientWidth);
    } else if (Math.abs(clientX - otherX) > MIN_PINCH_PX) {
      zoom.scale(Math.abs((previousX - otherX) / (clientX - otherX)), timeAt(chart, otherX));
    }
  };
}
