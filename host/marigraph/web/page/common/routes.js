// The page's addresses. All that a view shows is in its address, so that it can be reloaded or sent to someone.

import { queryString } from "./api.js";
import { element } from "./dom.js";

export const ALARMS_LINK = "#/alarms";

let addressInView = null;

/** Split the address, such as "#/stations/quay?before=60", into the `section`, `name` and `parameters` of a new view. */
export function enterRoute() {
  addressInView = location.hash;
  const [path, query] = addressInView.replace(/^#\/?/, "").split("?");
  const [section, ...rest] = path.split("/");
  return { section, name: decode(rest.join("/")), parameters: new URLSearchParams(query) };
}

/** Change the address's parameters without a new entry in the browser's history. */
export function replaceParameters(parameters) {
  // The address changes a moment before the view does. The old view must not write into the new one's address.
  if (location.hash !== addressInView) {
    return;
  }
  const path = location.hash.split("?")[0] || "#/";
  history.replaceState(null, "", path + queryString(parameters));
  addressInView = location.hash;
}

export function stationLink(name) {
  return `#/stations/${encodeURIComponent(name)}`;
}

export function eventLink(id) {
  return `#/events/${encodeURIComponent(id)}`;
}

/** Remember the address, scroll position and focus of the list of stations, for this tab. */
export function saveListPosition(position) {
  try {
    sessionStorage.setItem("marigraph.v1.list", JSON.stringify(position));
  } catch {
    // A browser that forbids storage starts at the top of the list each time.
  }
}

export function loadListPosition() {
  try {
    return JSON.parse(sessionStorage.getItem("marigraph.v1.list"));
  } catch {
    return null;
  }
}

/** Create a view's title, with a link back to the list of stations as it was left. */
export function titleRow(title, ...more) {
  const back = element("a.back", { href: loadListPosition()?.hash ?? "#/", "data-key": "back" }, "← All stations");
  return element("div.title", back, element("h1", title), ...more);
}

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // A mistyped address may hold a stray percent sign.
  }
}
