// The period that a station's charts show. While it holds the present, it moves on with it.

import { SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE, SECONDS_PER_YEAR, clamp } from "../common/format.js";
import { parseTime, toIso } from "../common/time.js";

const FORECAST_S = 3 * SECONDS_PER_DAY;
// Each preset shows this many seconds before and after the present.
export const PRESETS = {
  "10 min": { before: 10 * SECONDS_PER_MINUTE, after: 20 },
  "1 h": { before: SECONDS_PER_HOUR, after: 2 * SECONDS_PER_MINUTE },
  "6 h": { before: 6 * SECONDS_PER_HOUR, after: SECONDS_PER_HOUR },
  "24 h": { before: SECONDS_PER_DAY, after: 6 * SECONDS_PER_HOUR },
  Forecast: { before: SECONDS_PER_DAY, after: FORECAST_S },
  "30 d": { before: 30 * SECONDS_PER_DAY, after: FORECAST_S },
  "1 y": { before: SECONDS_PER_YEAR, after: FORECAST_S },
  "10 y": { before: 10 * SECONDS_PER_YEAR, after: FORECAST_S },
};
const MIN_SPAN_S = 30;
const MAX_SPAN_S = 250 * SECONDS_PER_YEAR;
const EARLIEST = parseTime("1720-01-01");
const LATEST = parseTime("2150-01-01");

export class Zoom {
  #fixedPeriod = null; // This is null while the period follows the present.
  #window = PRESETS.Forecast;

  /**
   * `getPresent()` returns the time to follow. `parameters` are those of the page's address, and `onChange` is called
   * with their new values.
   */
  constructor(getPresent, parameters, onChange) {
    this.getPresent = getPresent;
    this.onChange = onChange;
    const since = parseTime(parameters.get("since")) ?? NaN;
    const until = parseTime(parameters.get("until")) ?? NaN;
    const before = parseFloat(parameters.get("before"));
    const after = parseFloat(parameters.get("after"));
    if (since < until) {
      this.#fixedPeriod = limitPeriod(since, until);
    } else if (before >= 0 && after >= 0 && before + after >= MIN_SPAN_S && Math.max(before, after) < MAX_SPAN_S / 2) {
      this.#window = { before, after };
    }
  }

  /** The first and last times in view. */
  get period() {
    const present = this.getPresent();
    return this.#fixedPeriod ?? [present - this.#window.before, present + this.#window.after];
  }

  get span() {
    const [since, until] = this.period;
    return until - since;
  }

  get followsPresent() {
    return !this.#fixedPeriod;
  }

  isShowing({ before, after }) {
    return this.followsPresent && before === this.#window.before && after === this.#window.after;
  }

  follow({ before, after }) {
    this.#fixedPeriod = null;
    this.#window = { before, after };
    this.onChange({ before: before.toFixed(), after: after.toFixed() });
  }

  show(start, end) {
    const [since, until] = limitPeriod(start, end);
    const present = this.getPresent();
    if (since <= present && present <= until && until - since < MAX_SPAN_S / 2) {
      this.follow({ before: present - since, after: until - present });
      return;
    }
    this.#fixedPeriod = [since, until];
    this.onChange({ since: toIso(since), until: toIso(until) });
  }

  /** Multiply the span by `factor`. `pivot` is the time that stays in place: by default the present, or the middle. */
  scale(factor, pivot = this.#defaultPivot()) {
    const allowedFactor = clamp(factor, MIN_SPAN_S / this.span, MAX_SPAN_S / this.span);
    this.show(...this.period.map((end) => pivot + (end - pivot) * allowedFactor));
  }

  /** Move later by this fraction of the span. */
  shift(fraction) {
    const seconds = fraction * this.span;
    this.show(...this.period.map((end) => end + seconds));
  }

  goToPresent() {
    const after = Math.min(0.1 * this.span, FORECAST_S);
    this.follow({ before: this.span - after, after });
  }

  #defaultPivot() {
    return this.followsPresent ? this.getPresent() : this.period[0] + this.span / 2;
  }
}

function limitPeriod(since, until) {
  const span = clamp(until - since, MIN_SPAN_S, MAX_SPAN_S);
  const start = clamp((since + until - span) / 2, EARLIEST, LATEST - span);
  return [start, start + span];
}
