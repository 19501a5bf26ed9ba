// A worker, because browsers slow a hidden page's own timers to one a minute, and an alert cannot wait for that.
setInterval(() => postMessage(null), 1000);
