// Links that save a file from the API. The page says when a file is being prepared, and why if it could not be.

import { apiUrl, request } from "./api.js";
import { element, render } from "./dom.js";
import { formatCount } from "./format.js";

const KEEP_BLOB_MS = 60_000; // The browser must have started to save a file before its address is released.

const status = document.getElementById("download-status");
let pendingCount = 0;
let failure = null;

export function downloadLink(path, label) {
  const onclick = (event) => {
    event.preventDefault();
    download(path);
  };
  return element("a", { href: apiUrl(path), "data-key": `download ${label}`, onclick }, label);
}

async function download(path) {
  pendingCount += 1;
  failure = null;
  showStatus();
  try {
    await save(await request(path));
  } catch (error) {
    failure = error.message;
  }
  pendingCount -= 1;
  showStatus();
}

async function save(response) {
  const [, fileName] = response.headers.get("Content-Disposition").match(/filename="(.+)"/);
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEEP_BLOB_MS);
}

function showStatus() {
  const close = () => {
    failure = null;
    showStatus();
  };
  render(
    status,
    pendingCount > 0 && element("p", `Preparing ${formatCount(pendingCount, "download")}…`),
    failure && element("p", `The download failed. ${failure} `, element("button", { onclick: close }, "Close")),
  );
}
