// Asking the API again and again, and knowing how old the last answer is.

const PATIENCE = 15000; // milliseconds for an answer
const RETRY = 3; // seconds

export class Feed {
  data = undefined;
  error = null;
  answered = null;
  #made = Date.now();
  #asked = 0;
  #request = null;

  /** `path()` may return nothing, to skip a turn. `every` is in seconds. */
  constructor(path, every, onData = () => {}) {
    Object.assign(this, { path, every, onData });
  }

  /** Seconds since the last answer. By the calendar, which unlike the page's own clock runs on during sleep. */
  get age() {
    return Math.abs(Date.now() - (this.answered ?? this.#made)) / 1000;
  }

  tick() {
    const wait = this.error ? Math.min(RETRY, this.every) : this.every;
    if (!this.#request && Math.abs(Date.now() - this.#asked) >= 1000 * wait - 100) this.refresh();
  }

  /** Ask now. An answer to an earlier question is dropped. */
  async refresh() {
    const path = this.path();
    if (!path) return;
    this.stop();
    const request = (this.#request = new AbortController());
    const timer = setTimeout(() => request.abort(), PATIENCE);
    this.#asked = Date.now();
    let data, error;
    try {
      // With a password in the page's own address, fetch would refuse a relative one.
      const response = await fetch(new URL(`api/${path}`, location.origin + location.pathname), request);
      data = await response.json();
      if (!response.ok) error = { status: response.status, text: data.error };
    } catch {
      error = { status: 0, text: "The host does not answer." };
    }
    clearTimeout(timer);
    if (this.#request !== request) return;
    [this.#request, this.error] = [null, error];
    if (error) return;
    [this.data, this.answered] = [data, Date.now()];
    this.onData(data);
  }

  stop() {
    this.#request?.abort();
    this.#request = null;
  }
}

export const query = (values) => `?${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;
export const stationPath = (name, rest = "") => `stations/${encodeURIComponent(name)}${rest}`;
export const stationLink = (name) => `#/${stationPath(name)}`;
