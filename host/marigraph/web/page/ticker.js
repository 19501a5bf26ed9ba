// This runs in a worker, because browsers slow a hidden page's own timers to one a minute, and an alert cannot wait.
const TICK_MS = 250; // This must match main.js.

setInterval(() => postMessage(null), TICK_MS);
