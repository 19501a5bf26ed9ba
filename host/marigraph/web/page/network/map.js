// The map of the stations. During an event, each station's circle grows with the height of its wave.

import { Poller } from "../common/api.js";
import { CONDITIONS, alarmTone, formatWaveHeight, stationTone } from "../common/conditions.js";
import { element, render } from "../common/dom.js";
import { clamp, formatCount, formatNumber } from "../common/format.js";
import { stationLink } from "../common/routes.js";
import { drawLand, loadCoastline } from "./coastline.js";
import { Viewport } from "./viewport.js";

const POLL_S = 5;
const DOT_RADIUS_PX = 4;
const WAVE_RADIUS_PX = { least: 5, atOneMetre: 7, most: 20 };
const FULL_SIZE_MAP_PX = 400; // Circles shrink on a map that is less high than this.
const MAX_LABELS = 40;
const LABEL_HEIGHT_PX = 14;
const LABEL_CHARACTER_PX = 7;
const LABEL_GAP_PX = 3;
const MIN_DRAG_PX = 4;
const STAR_PATH = "M0-10 2.6-3.4 9.5-3.1 4.2 1.4 5.9 8.1 0 4.4-5.9 8.1-4.2 1.4-9.5-3.1-2.6-3.4Z";

/** Return the map's `node`, the `poller` of its stations, `draw(event)` and `close()`. `event` may be null. */
export function createMap(redraw) {
  const poller = new Poller(() => "map", POLL_S, redraw);
  const canvas = element("canvas");
  const markers = element("svg", { role: "img" });
  const node = element(
    "div.map",
    canvas,
    markers,
    element(
      "div.map-buttons",
      element("button", { "aria-label": "Zoom the map in", onclick: () => choose(viewport.zoomed(2)) }, "+"),
      element("button", { "aria-label": "Zoom the map out", onclick: () => choose(viewport.zoomed(0.5)) }, "−"),
      element("button", { "aria-label": "Fit the map to the stations", onclick: () => choose(null) }, "Fit"),
    ),
    element("small.credit", "Made with Natural Earth"),
  );
  let rings = null;
  let event = null;
  let chosenViewport = null; // This is null until the user has moved the map.
  let viewport = null;
  let drawn = {};
  let wasDragged = false;

  function choose(newViewport) {
    chosenViewport = newViewport;
    node.classList.toggle("moved", Boolean(newViewport));
    draw(event);
  }

  function currentViewport() {
    const size = { width: node.clientWidth, height: node.clientHeight };
    if (chosenViewport) {
      return new Viewport({ ...chosenViewport, ...size });
    }
    return Viewport.fit(placesToFit(poller.data, event), size.width, size.height);
  }

  function draw(newEvent) {
    event = newEvent;
    // One station alone needs no map, unless it is to be seen beside an earthquake.
    node.hidden = !poller.data?.length || (poller.data.length === 1 && !event?.earthquake);
    if (node.hidden || !node.clientWidth) {
      return;
    }
    if (!rings) {
      rings = [];
      loadCoastline().then((loaded) => {
        rings = loaded;
        draw(event);
      });
    }
    viewport = currentViewport();
    const state = { view: JSON.stringify(viewport), rings, stations: poller.data, event };
    const hasChanged = (name) => state[name] !== drawn[name];
    if (["view", "rings"].some(hasChanged)) {
      drawLand(canvas, rings, viewport);
    }
    if (["view", "stations", "event"].some(hasChanged)) {
      markers.ariaLabel = `Map of ${formatCount(poller.data.length, "station")}`;
      render(markers, markerNodes(poller.data, event, viewport, openStation));
    }
    drawn = state;
  }

  function openStation(name) {
    if (!wasDragged) {
      location.hash = stationLink(name);
    }
  }

  markers.onpointerdown = (start) => {
    const startViewport = viewport;
    const listeners = new AbortController();
    const onMove = (move) => {
      const right = move.clientX - start.clientX;
      const down = move.clientY - start.clientY;
      wasDragged ||= Math.hypot(right, down) > MIN_DRAG_PX;
      if (wasDragged) {
        choose(startViewport.dragged(right, down));
      }
    };
    wasDragged = false;
    // A finger scrolls the page, until the map has been zoomed.
    if (start.pointerType !== "touch" || chosenViewport) {
      addEventListener("pointermove", onMove, { signal: listeners.signal });
    }
    for (const type of ["pointerup", "pointercancel"]) {
      addEventListener(type, () => listeners.abort(), { signal: listeners.signal });
    }
  };

  const observer = new ResizeObserver(() => draw(event));
  observer.observe(node);
  return { node, poller, draw, close: () => observer.disconnect() };
}

/** An event's map shows its stations, its source and its nearest neighbour. Any other shows the whole network. */
function placesToFit(stations, event) {
  const candidates = event ? [...event.arrivals, event.neighbours[0], event.earthquake] : [];
  const places = candidates.filter((place) => place?.latitude != null && place.longitude != null);
  return places.length ? places : stations;
}

function markerNodes(stations, event, viewport, openStation) {
  const arrivals = new Map(event?.arrivals.map((arrival) => [arrival.station, arrival]));
  const markers = stations
    .map((station) => describeMarker(station, arrivals.get(station.station), viewport))
    .filter((marker) => viewport.contains(marker))
    .sort((a, b) => b.radius - a.radius);
  const circle = (marker) =>
    element(
      `circle.${marker.tone}`,
      { cx: marker.x.toFixed(1), cy: marker.y.toFixed(1), r: marker.radius, onclick: () => openStation(marker.name) },
      element("title", marker.description),
    );
  // Stations that need attention are drawn last, so that calm ones do not cover them.
  const isQuiet = (marker) => ["calm", "archive"].includes(marker.tone);
  return [
    markers.filter(isQuiet).map(circle),
    markers.filter((marker) => !isQuiet(marker)).map(circle),
    event?.earthquake && earthquakeMarker(event.earthquake, viewport),
    labelNodes(markers, event?.earthquake, viewport),
  ];
}

function describeMarker(station, arrival, viewport) {
  const name = station.station;
  const position = viewport.project(station);
  if (!arrival) {
    const radius = station.wave ? WAVE_RADIUS_PX.least : DOT_RADIUS_PX;
    const label = station.condition === "unknown" ? `${name} ?` : name;
    const description = `${name}: ${CONDITIONS[station.condition].label}`;
    return { ...position, name, radius, label, description, tone: stationTone(station) };
  }
  // The circle's area is in proportion to the height.
  const mapScale = Math.min(viewport.height / FULL_SIZE_MAP_PX, 1);
  const radius = mapScale * WAVE_RADIUS_PX.atOneMetre * Math.sqrt(arrival.height ?? 0);
  return {
    ...position,
    name,
    radius: clamp(radius, WAVE_RADIUS_PX.least, WAVE_RADIUS_PX.most),
    label: name,
    description: `${name}: ${formatWaveHeight(arrival)}`,
    tone: arrival.alarm.state === "dismissed" ? "archive" : alarmTone(arrival.alarm),
  };
}

function earthquakeMarker(earthquake, viewport) {
  const { x, y } = viewport.project(earthquake);
  const description = `Earthquake of magnitude ${formatNumber(earthquake.magnitude, 1)}`;
  return element("path.epicentre", { d: STAR_PATH, transform: `translate(${x} ${y})` }, element("title", description));
}

/** Label each marker on its right or its left, in order of importance, and skip those that would overlap. */
function labelNodes(markers, earthquake, viewport) {
  const symbols = earthquake ? [...markers, viewport.project(earthquake)] : markers;
  const placed = [];
  const overlap = (a, b) => Math.abs(a.y - b.y) < LABEL_HEIGHT_PX && a.left < b.right && b.left < a.right;
  const coversMarker = (box) =>
    symbols.some(({ x, y }) => x > box.left && x < box.right && Math.abs(y - box.y) < LABEL_HEIGHT_PX / 2);
  const isFree = (box) =>
    box.left >= 0 && box.right <= viewport.width && !placed.some((other) => overlap(box, other)) && !coversMarker(box);
  for (const marker of markers.slice(0, MAX_LABELS)) {
    const width = LABEL_CHARACTER_PX * marker.label.length;
    const offset = marker.radius + LABEL_GAP_PX;
    const sides = [
      { x: marker.x + offset, anchor: "start", left: marker.x + offset, right: marker.x + offset + width },
      { x: marker.x - offset, anchor: "end", left: marker.x - offset - width, right: marker.x - offset },
    ];
    const box = sides.map((side) => ({ ...side, y: marker.y, marker })).find(isFree);
    if (box) {
      placed.push(box);
    }
  }
  return placed.map(({ x, y, anchor, marker }) =>
    element(`text.${marker.tone}`, { x: x.toFixed(1), y: y.toFixed(1), "text-anchor": anchor }, marker.label),
  );
}
