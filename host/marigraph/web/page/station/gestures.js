// Moving through time by keys, wheel and fingers. Dragging out a period with a mouse is uPlot's own.

export function steer(chart, zoom) {
  const area = chart.over;
  const timeAt = (clientX) => chart.posToVal(clientX - area.getBoundingClientRect().left, "x");
  const keys = {
    ArrowLeft: () => zoom.shift(-0.25),
    ArrowRight: () => zoom.shift(0.25),
    "+": () => zoom.scale(0.5),
    "=": () => zoom.scale(0.5),
    "-": () => zoom.scale(2),
    End: () => zoom.toNow(),
    ",": () => stepCursor(chart, -1),
    ".": () => stepCursor(chart, 1),
  };
  area.tabIndex = 0;
  area.onkeydown = (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  };
  area.ondblclick = (event) => zoom.scale(4, timeAt(event.clientX));
  // The plain wheel is left to scroll the page. A touchpad's pinch comes as a wheel with Ctrl.
  const onWheel = (event) => {
    const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (!(event.ctrlKey || event.metaKey || event.shiftKey || sideways)) return;
    event.preventDefault();
    if (event.shiftKey || sideways) zoom.shift((event.deltaX || event.deltaY) / area.clientWidth);
    else zoom.scale(Math.exp(Math.min(Math.max(event.deltaY / 100, -0.5), 0.5)), timeAt(event.clientX));
  };
  area.addEventListener("wheel", onWheel, { passive: false });

  const fingers = new Map();
  area.onpointerdown = (event) => event.pointerType === "touch" && fingers.set(event.pointerId, event.clientX);
  area.onpointerup = area.onpointercancel = (event) => fingers.delete(event.pointerId);
  area.onpointermove = ({ pointerId, clientX }) => {
    if (!fingers.has(pointerId)) return;
    const before = fingers.get(pointerId);
    const [, other] = [...fingers].find(([id]) => id !== pointerId) ?? [];
    fingers.set(pointerId, clientX);
    if (other == null) zoom.shift((before - clientX) / area.clientWidth);
    else if (Math.abs(clientX - other) > 20) zoom.scale(Math.abs((before - other) / (clientX - other)), timeAt(other));
  };
}

function stepCursor(chart, by) {
  const [times, from] = [chart.data[0], chart.cursor.idx ?? chart.posToIdx(chart.over.clientWidth / 2)];
  const left = chart.valToPos(times[from + by], "x");
  if (left >= 0 && left <= chart.over.clientWidth) chart.setCursor({ left, top: 10 }, true, true);
}
