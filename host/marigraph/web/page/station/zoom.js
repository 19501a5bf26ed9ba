// The period that the charts show. While it holds the present, it moves on with it.

import { DAY, HOUR, MINUTE, YEAR, iso, seconds } from "../format.js";

// Seconds before and after now.
export const PRESETS = {
  "10 min": [10 * MINUTE, 20],
  "1 h": [HOUR, 2 * MINUTE],
  "6 h": [6 * HOUR, HOUR],
  "24 h": [DAY, 6 * HOUR],
  Forecast: [DAY, 3 * DAY],
  "30 d": [30 * DAY, 3 * DAY],
  "1 y": [YEAR, 3 * DAY],
  "10 y": [10 * YEAR, 3 * DAY],
};
const [SHORTEST, LONGEST] = [30, 200 * YEAR];
const [EARLIEST, LATEST] = [seconds("1790-01-01"), seconds("2150-01-01")];

export class Zoom {
  #fixed = null;
  #around = PRESETS.Forecast;

  /** `options` are those of the page's address, which `onChange` is given anew. */
  constructor(now, options, onChange) {
    Object.assign(this, { now, onChange });
    const period = ["since", "until"].map((end) => seconds(options.get(end)) ?? NaN);
    const around = ["before", "after"].map((end) => parseFloat(options.get(end)));
    if (period[0] < period[1]) this.#fixed = bounded(...period);
    else if (around.every((each) => each >= 0 && each < LONGEST / 2) && around[0] + around[1] >= SHORTEST)
      this.#around = around;
  }

  get period() {
    return this.#fixed ?? [this.now() - this.#around[0], this.now() + this.#around[1]];
  }

  get span() {
    return this.period[1] - this.period[0];
  }

  get preset() {
    return this.#fixed ? null : Object.keys(PRESETS).find((name) => String(PRESETS[name]) === String(this.#around));
  }

  get live() {
    return !this.#fixed;
  }

  follow(before, after) {
    [this.#fixed, this.#around] = [null, [before, after]];
    this.onChange({ before: before.toFixed(), after: after.toFixed() });
  }

  show(start, end) {
    const [since, until] = bounded(start, end);
    if (since <= this.now() && this.now() <= until) return this.follow(this.now() - since, until - this.now());
    this.#fixed = [since, until];
    this.onChange({ since: iso(since), until: iso(until) });
  }

  /** `pivot` is the time that stays where it is: by default the present, if that is in view. */
  scale(factor, pivot = this.live ? this.now() : this.period[0] + this.span / 2) {
    const allowed = Math.min(Math.max(factor, SHORTEST / this.span), LONGEST / this.span);
    this.show(...this.period.map((end) => pivot + (end - pivot) * allowed));
  }

  shift(share) {
    const by = share * this.span;
    this.show(...this.period.map((end) => end + by));
  }

  toNow() {
    const after = Math.min(0.1 * this.span, 3 * DAY);
    this.follow(this.span - after, after);
  }
}

function bounded(since, until) {
  const span = Math.min(Math.max(until - since, SHORTEST), LONGEST);
  const start = Math.min(Math.max((since + until - span) / 2, EARLIEST), LATEST - span);
  return [start, start + span];
}
