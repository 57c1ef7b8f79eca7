// Open alerts and their acknowledgement.

import { openFormDialog, openMessageDialog } from "../core/dialog.js";
import { createButton, createHint, createKeyedList, createNotice, h, setText } from "../core/dom.js";
import { createRadioField } from "../core/fields.js";
import { formatCount, formatIdentifier, formatRecentTime } from "../core/format.js";
import { buildPageUrl } from "../core/location.js";
import { createPersonField } from "../core/person-field.js";
import { sendRequest } from "../core/request.js";
import { createVerdictBadge, formatFinding, VERDICT_LABELS } from "./verdict.js";

export const OUTCOME_LABELS = { confirmed: "Confirmed", false_alarm: "False alarm" };
const OUTCOME_CHOICES = [...Object.entries(OUTCOME_LABELS), ["unchecked", "Not checked"]];

export const isIceAlert = (alert) => alert.verdict === "ice_detected";

export const getAlertLabel = (alert) => VERDICT_LABELS[alert.verdict] ?? formatIdentifier(alert.kind);

const formatAlert = (alert) => `${alert.camera}: ${getAlertLabel(alert).toLowerCase()} at ${formatRecentTime(alert.at)}`;

/** The API takes one outcome per request. Returns the alerts' events as they stand afterwards. */
async function sendAcknowledgements(alerts, values, signal) {
  const events = [];
  for (const [choice, group] of Map.groupBy(alerts, (alert) => values[`outcome_${alert.id}`] ?? "unchecked")) {
    if (choice === "skip") continue;
    const json = { ids: group.map((alert) => alert.id), by: values.by, ...(choice in OUTCOME_LABELS && { outcome: choice }) };
    events.push(...(await sendRequest("v1/acknowledgements", { method: "POST", json, signal })));
  }
  return events;
}

function showEarlierAcknowledgements(events, personName) {
  const earlierEvents = events.filter((event) => event.acknowledged_by !== personName);
  if (!earlierEvents.length) return;
  openMessageDialog("Already acknowledged",
    earlierEvents.map((event) => h("p", null, `${event.camera}: ${event.acknowledged_by} acknowledged this at ${formatRecentTime(event.acknowledged_at)}.`)),
    createHint("Your acknowledgement is in the record too."));
}

/** Covers exactly `alerts`, never one raised later. Among several, each ice alert needs its own answer. */
export function openAcknowledgeDialog(alerts) {
  const isBulk = alerts.length > 1;
  const [iceAlerts, otherAlerts] = [alerts.filter(isIceAlert), alerts.filter((alert) => !isIceAlert(alert))];
  const outcomeFields = iceAlerts.map((alert) => createRadioField({
    name: `outcome_${alert.id}`,
    label: formatAlert(alert),
    hint: formatFinding(alert),
    className: "wide outcome ice_detected",
    choices: isBulk ? [...OUTCOME_CHOICES, ["skip", "Leave open"]] : OUTCOME_CHOICES,
    value: isBulk ? null : "unchecked",
    required: true,
  }));
  const personField = createPersonField();
  openFormDialog(isBulk ? `Acknowledge ${formatCount(alerts.length, "alert")}` : "Acknowledge", {
    fields: [
      isBulk && iceAlerts.length > 0 && createNotice(`${formatCount(iceAlerts.length, "ice alert")} among them. Answer each one.`),
      ...outcomeFields,
      h("ul", { class: "bullets" }, otherAlerts.map((alert) => h("li", null, formatAlert(alert)))),
      personField,
      createHint("The record will show that you have seen this. It does not clear the aircraft."),
    ],
    submitLabel: "Acknowledge",
    onSubmit: (values, signal) => sendAcknowledgements(alerts, values, signal),
    onSuccess: (events) => showEarlierAcknowledgements(events, personField.getRawValue()),
  });
  if (!iceAlerts.length) personField.focus();
}

function createAcknowledgeButton(alert) {
  const button = createButton("Acknowledge", () => openAcknowledgeDialog([alert]));
  button.ariaLabel = `Acknowledge ${alert.camera}: ${getAlertLabel(alert)}`;
  return button;
}

export function createAlertList(session) {
  const list = h("ul");
  const footnote = createHint();
  const updateList = createKeyedList(list, (alert) => alert.id, (alert) => ({
    element: h("li", { class: `alert ${alert.verdict ?? "cannot_assess"}` },
      h("div", null,
        h("a", { href: buildPageUrl("camera", { name: alert.camera }) }, alert.camera),
        h("p", null, createVerdictBadge(alert.verdict ?? "cannot_assess", getAlertLabel(alert)))),
      session.role === "operator" && createAcknowledgeButton(alert),
      createHint([formatRecentTime(alert.at), formatFinding(alert), alert.note].filter(Boolean).join(" · "))),
  }));

  function update(alerts, totalCount = alerts.length, isCurrent = true) {
    updateList(alerts);
    const omittedCount = totalCount - alerts.length;
    setText(footnote, !isCurrent ? "New alerts cannot be shown now." : omittedCount ? `${omittedCount.toLocaleString()} more are open.` : totalCount ? "" : "No open alerts.");
  }
  return { element: h("section", { class: "card alerts", "aria-label": "Alerts" }, h("h2", null, "Alerts"), list, footnote), update };
}
