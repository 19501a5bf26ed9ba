// Requests to the host's API: one at a time, or repeated by a poller that knows how old its last response is.

const REQUEST_TIMEOUT_MS = 15_000;
const RETRY_DELAY_S = 3;
const TICK_JITTER_MS = 100; // A tick that comes a little early must not put a request off until the next one.
const NO_ANSWER = "The host does not answer.";
export const DEFAULT_REFRESH_S = 2;

let intervalScale = 1;

/** Apply the host's `web.refresh_seconds`. The interval of every poller changes in proportion. */
export function setRefreshSeconds(seconds) {
  intervalScale = seconds / DEFAULT_REFRESH_S;
}

/** A request that failed. `status` is the HTTP status, or 0 if no response came. */
export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function apiUrl(path) {
  // The origin is spelled out because fetch refuses a relative URL when the page's own address holds a password.
  return new URL(`api/${path}`, location.origin + location.pathname).href;
}

/** Return the query string for these parameters, leaving out those that are empty. */
export function queryString(parameters) {
  const text = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return text && `?${text}`;
}

export function stationPath(name, rest = "") {
  return `stations/${encodeURIComponent(name)}${rest}`;
}

/** Return a successful response, or throw an ApiError with the host's own sentence. */
export async function request(path, options = {}) {
  const response = await fetch(apiUrl(path), options).catch(() => {
    throw new ApiError(0, NO_ANSWER);
  });
  if (response.ok) {
    return response;
  }
  // A proxy in front of the host may send an error page that is not JSON.
  const body = await response.json().catch(() => ({}));
  throw new ApiError(response.status, body.error ?? NO_ANSWER);
}

async function requestJson(path, options) {
  const response = await request(path, options);
  return response.json().catch(() => {
    throw new ApiError(0, NO_ANSWER);
  });
}

export function post(path, body) {
  return requestJson(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  });
}

/** Repeats a GET request. The page calls `tick` several times a second. */
export class Poller {
  data = undefined; // The body of the last successful response.
  dataPath = null; // The path that `data` came from.
  error = null; // The ApiError of the last request, if it failed.
  answeredAt = null; // When `data` came, in Unix milliseconds.
  #createdAt = Date.now();
  #requestedAt = 0;
  #controller = null;

  /** `getPath()` may return nothing, to skip a turn. `onData` is called after each successful response. */
  constructor(getPath, intervalSeconds, onData = () => {}) {
    this.getPath = getPath;
    this.intervalSeconds = intervalSeconds;
    this.onData = onData;
  }

  /** Seconds since the last response. This uses the calendar clock, because the page's own stops during sleep. */
  get age() {
    return Math.abs(Date.now() - (this.answeredAt ?? this.#createdAt)) / 1000;
  }

  tick() {
    const waitSeconds = this.error ? Math.min(RETRY_DELAY_S, this.intervalSeconds) : this.intervalSeconds;
    const isDue = Math.abs(Date.now() - this.#requestedAt) >= 1000 * waitSeconds * intervalScale - TICK_JITTER_MS;
    if (isDue && !this.#controller) {
      this.refresh();
    }
  }

  /** Send the request now. The response to an earlier one is dropped. */
  async refresh() {
    const path = this.getPath();
    if (!path) {
      return;
    }
    this.stop();
    const controller = new AbortController();
    const timer = setTimeout(() => controller.abort(), REQUEST_TIMEOUT_MS);
    this.#controller = controller;
    this.#requestedAt = Date.now();
    const [result] = await Promise.allSettled([requestJson(path, { signal: controller.signal })]);
    clearTimeout(timer);
    if (this.#controller !== controller) {
      return;
    }
    this.#controller = null;
    this.error = result.reason ?? null;
    if (!this.error) {
      this.data = result.value;
      this.dataPath = path;
      this.answeredAt = Date.now();
      this.onData(this.data);
    }
  }

  stop() {
    this.#controller?.abort();
    this.#controller = null;
  }
}
