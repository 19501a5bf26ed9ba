// This runs in a worker, because browsers slow a hidden page's own timers to one a minute, and an alert cannot wait.
setInterval(() => postMessage(null), 1000);
