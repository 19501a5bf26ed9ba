// What an operator can do to an alarm: acknowledge it, or dismiss it as false. The host keeps both, for everyone.

import { post } from "../common/api.js";
import { element, render } from "../common/dom.js";
import { loadPreference, savePreference } from "../common/preferences.js";
import { formatDateTime, parseTime } from "../common/time.js";

// If the host could not store an acknowledgement, this page alone falls silent. These are those alarms' revisions.
const silencedRevisions = new Map();
let failure = null;
let notifyChange = () => {};

/** Name the function to call after an action, to fetch the alarms again. */
export function onAlarmsChanged(listener) {
  notifyChange = listener;
}

/** Acknowledge alarms. `revisions` maps each id to the revision on the screen, so a worse one is not acknowledged. */
export async function acknowledge(revisions) {
  try {
    await post("alarms/acknowledge", { alarms: revisions, by: loadPreference("operator", "") });
    failure = null;
  } catch (error) {
    failure = error.message;
    for (const [id, revision] of Object.entries(revisions)) {
      silencedRevisions.set(id, revision);
    }
  }
  notifyChange();
}

/** Return why these alarms are silent on this page though nobody has acknowledged them, or null if they are not. */
export function silencedBecause(revisions) {
  const entries = Object.entries(revisions);
  const isSilenced = entries.length > 0 && entries.every(([id, revision]) => silencedRevisions.get(id) === revision);
  return isSilenced ? failure : null;
}

/**
 * Create a button that acknowledges alarms.
 *
 * It ignores the second click of a double click, by which time another alarm may have taken the first one's place.
 */
export function acknowledgeButton(revisions, attributes) {
  const onclick = (event) => event.detail <= 1 && acknowledge(revisions);
  return element("button.acknowledge", { ...attributes, onclick }, "Acknowledge");
}

export function dismissButton(alarm) {
  const attributes = {
    "data-key": `dismiss ${alarm.id}`,
    "aria-label": `Dismiss as false: ${alarm.title}`,
    onclick: () => openDismissDialog(alarm),
  };
  return alarm.state !== "dismissed" && element("button.link.dismiss", attributes, "Dismiss…");
}

function openDismissDialog(alarm) {
  const dialog = document.getElementById("dismiss");
  const form = dialog.querySelector("form");
  const errorText = document.getElementById("dismiss-error");
  const { reason, operator, reject, cancel } = form.elements;
  form.reset();
  operator.value = loadPreference("operator", "");
  reject.parentElement.hidden = !alarm.period;
  render(errorText);
  render(document.getElementById("dismiss-title"), alarm.title);
  if (alarm.period) {
    const [since, until] = alarm.period.map((time) => formatDateTime(parseTime(time)));
    const end = alarm.end ? until : "now";
    render(document.getElementById("dismiss-period"), `Also reject its levels, from ${since} to ${end}`);
  }
  cancel.onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    savePreference("operator", operator.value);
    try {
      // With the revision, the host refuses to dismiss a wave that has grown while this dialog was open.
      const body = { reason: reason.value, reject: reject.checked, by: operator.value, revision: alarm.revision };
      await post(`alarms/${alarm.id}/dismiss`, body);
      dialog.close();
      notifyChange();
    } catch (error) {
      render(errorText, `Not dismissed. ${error.message}`);
    }
  };
  dialog.showModal();
}
