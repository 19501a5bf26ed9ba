// Moving through time by keys, wheel, mouse and fingers.

const LEAST_DRAG = 6; // pixels; less is a click

export function steer(chart, zoom) {
  const timeAt = (clientX) => chart.posToVal(clientX - chart.over.getBoundingClientRect().left, "x");
  for (const way of [byKeys, byWheel, byMouse, byFingers]) way(chart.over, zoom, timeAt, chart);
}

function byKeys(area, zoom, _, chart) {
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
}

/** The plain wheel is left to scroll the page. A touchpad's pinch comes as a wheel with Ctrl. */
function byWheel(area, zoom, timeAt) {
  const onWheel = (event) => {
    const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (!(event.ctrlKey || event.metaKey || event.shiftKey || sideways)) return;
    event.preventDefault();
    if (event.shiftKey || sideways) zoom.shift((event.deltaX || event.deltaY) / area.clientWidth);
    else zoom.scale(Math.exp(Math.min(Math.max(event.deltaY / 100, -0.5), 0.5)), timeAt(event.clientX));
  };
  area.addEventListener("wheel", onWheel, { passive: false });
}

function byMouse(area, zoom, timeAt, chart) {
  area.ondblclick = (event) => zoom.scale(4, timeAt(event.clientX));
  area.onmousedown = ({ button, clientX: from }) => {
    if (button !== 0) return;
    const [box, drag] = [area.getBoundingClientRect(), new AbortController()];
    const ends = ({ clientX }) => [from, Math.min(Math.max(clientX, box.left), box.right)].sort((a, b) => a - b);
    const shade = ([left, right]) =>
      chart.setSelect({ left: left - box.left, width: right - left, top: 0, height: box.height });
    const finish = ([left, right]) => {
      drag.abort();
      shade([left, left]);
      if (right - left >= LEAST_DRAG) zoom.show(timeAt(left), timeAt(right));
    };
    addEventListener("mousemove", (event) => shade(ends(event)), drag);
    addEventListener("mouseup", (event) => finish(ends(event)), drag);
  };
}

function byFingers(area, zoom, timeAt) {
  const fingers = new Map();
  area.onpointerdown = ({ pointerType, pointerId, clientX }) => {
    if (pointerType === "touch") fingers.set(pointerId, clientX);
  };
  area.onpointerup = area.onpointercancel = ({ pointerId }) => void fingers.delete(pointerId);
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
