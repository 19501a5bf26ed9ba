// Plain words for the gauge's names of triggers and of reasons. A name from a later version is shown as it is.

import { formatLabel } from "./format.js";

const TRIGGERS = new Map([
  ["backstop", "the water moved further within minutes than any tide does"],
  ["short_wave", "a wave of about 5 to 15 minutes stood out from the usual sea"],
  ["medium_wave", "a wave of about 10 to 30 minutes stood out from the usual sea"],
  ["long_wave", "a wave of about 20 to 90 minutes stood out from the usual sea"],
  ["lost_front", "the water was moving fast when the sonar lost it, or when it went off the scale"],
  ["unknown", "the gauge did not record why"],
  ["drill", "it is an exercise"],
]);

const REASONS = new Map([
  ["implausible", "implausibly far from the tide"],
  ["marked", "marked so in the imported file"],
]);

/** Return a sentence that says what raised an alert. */
export function explainTrigger(trigger) {
  const explanation = TRIGGERS.get(trigger);
  return `Trigger: ${formatLabel(trigger)}${explanation ? ` (${explanation})` : ""}.`;
}

/** Return the words for a level that is flagged as suspect. */
export function explainSuspect(reason) {
  return reason ? `suspect: ${REASONS.get(reason) ?? formatLabel(reason)}` : "suspect";
}
