// The sentence that sums up the network, and the buttons that show one condition.

import { CONDITIONS } from "../common/conditions.js";
import { element } from "../common/dom.js";
import { formatCount } from "../common/format.js";

// These are in order from the worst.
const SENTENCES = {
  alert: (count) => `Wave alert at ${formatCount(count, "station")}`,
  crossed: (count) => `The water is past a threshold at ${formatCount(count, "station")}`,
  unknown: (count) => `The water is unknown at ${formatCount(count, "station")}`,
  expected: (count) => `A crossing is forecast at ${formatCount(count, "station")}`,
  trouble: (count) => `${formatCount(count, "gauge")} ${count === 1 ? "needs" : "need"} attention`,
};

/** Return the summary's counts. Out of contact with the host every gauge is unknown, and only alarms still count. */
export function currentCounts({ stations, counts }, isOutOfDate) {
  if (!isOutOfDate) {
    return counts;
  }
  return { alert: counts.alert, crossed: counts.crossed, archive: counts.archive, unknown: stations - counts.archive };
}

export function headline(summary, counts) {
  const conditions = Object.keys(SENTENCES).filter((condition) => counts[condition]);
  const [worst, ...others] = conditions.map((condition) => SENTENCES[condition](counts[condition]));
  if (worst) {
    const alerts = summary.alarms.filter((alarm) => alarm.condition === "alert");
    const isExercise = alerts.length > 0 && alerts.every((alarm) => alarm.exercise);
    return [
      element("h1", isExercise && "EXERCISE: ", worst),
      others.length > 0 && element("p", `${others.join(". ")}.`),
    ];
  }
  const gauges = summary.stations - counts.archive;
  if (gauges === 0) {
    return element("h1", "No gauge has been heard yet");
  }
  const calm = gauges === 1 ? "The gauge sees calm water" : `All ${formatCount(gauges, "gauge")} see calm water`;
  return [element("h1", calm), summary.standing === 0 && element("p", "Nothing needs doing.")];
}

/** `chosen` is the condition that is shown, or "" for all. `choose` is called with the one that is pressed. */
export function filterButtons(summary, counts, chosen, choose) {
  function button(condition, label, count) {
    const attributes = {
      "aria-pressed": String(condition === chosen),
      "data-key": `filter ${condition}`,
      onclick: () => choose(condition),
    };
    return element(`button.chip.${condition}`, attributes, element("b", count.toLocaleString("en")), ` ${label}`);
  }

  const offered = Object.keys(CONDITIONS).filter((condition) => counts[condition] || condition === chosen);
  return [
    button("", "All", summary.stations),
    offered.map((condition) => button(condition, CONDITIONS[condition].label, counts[condition] ?? 0)),
  ];
}
