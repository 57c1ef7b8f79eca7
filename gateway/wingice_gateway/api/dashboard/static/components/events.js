// The record's events: a paginated list, and a dialog with one event's evidence.

import { openDialog } from "../core/dialog.js";
import { createButton, createDescriptionList, createHint, createKeyedList, h, setChildren, setText } from "../core/dom.js";
import { formatDayAndTime, formatIdentifier, formatPercent, formatTimestamp } from "../core/format.js";
import { buildPageUrl } from "../core/location.js";
import { createRequestStatus, sendRequest } from "../core/request.js";
import { isIceAlert, openAcknowledgeDialog, OUTCOME_LABELS } from "./alerts.js";
import { formatConditions } from "./conditions.js";
import { createRegionImage } from "./region-image.js";
import { formatSeverity } from "./severity.js";
import { createVerdictBadge, formatFinding, VERDICT_LABELS } from "./verdict.js";

const PAGE_SIZE = 50;
// Kinds that are not listed are shown by formatIdentifier.
const KIND_LABELS = {
  unconfirmed_ice: "Ice in one frame",
  ice_resumed: "Ice in view again",
  settings: "Setting changed",
  removed: "Removed from board",
  pruned: "Retention",
  lost: "Events lost",
};

export const createEventHeading = ({ kind, reading }) =>
  (kind === "change" ? createVerdictBadge(reading.verdict) : h("b", null, KIND_LABELS[kind] ?? formatIdentifier(kind)));

function formatEventSummary({ kind, reading, note, alert_id: alertId }) {
  if (kind === "acknowledged") return `${VERDICT_LABELS[reading?.verdict] ?? "Alert"} (event ${alertId})`;
  const severity = formatSeverity(reading?.severity);
  return [reading && formatFinding(reading), severity && `predicted ${severity}`, reading?.low_confidence && "low confidence", note].filter(Boolean).join("; ");
}

function formatAttribution(event) {
  const person = event.acknowledged_by ? `Acknowledged by ${event.acknowledged_by}` : (event.by ?? event.key);
  return event.open ? "Not acknowledged" : [person, OUTCOME_LABELS[event.outcome]].filter(Boolean).join(" · ");
}

export function createEventDetails(event) {
  const { reading } = event;
  return createDescriptionList([
    ["Time", formatTimestamp(event.at)],
    ["Before", VERDICT_LABELS[event.previous]],
    ["Details", formatEventSummary(event)],
    ["Confidence", formatPercent(reading?.confidence)],
    ["Conditions", reading?.conditions && formatConditions(reading.conditions)],
    ["Models", reading?.model && [reading.model, ...Object.entries(reading.models).map((entry) => entry.join(" "))].join(", ")],
    ["By", event.key && (event.by ? `${event.by} (key: ${event.key})` : `key: ${event.key}`)],
    ["Acknowledged", event.open ? "Not yet" : event.acknowledged_by && `${event.acknowledged_by}, ${formatTimestamp(event.acknowledged_at)}`],
    ["Outcome", OUTCOME_LABELS[event.outcome]],
    ["Source", event.simulated && "Simulated camera"],
  ], "details columns");
}

export const createEventImage = (event, loading) =>
  createRegionImage({ loading, src: `v1/events/${event.id}/picture`, alt: `Frame of event ${event.id}` }, event.reading?.region).element;

function createAcknowledgeButton(event, closeDialog) {
  const alert = { ...event, ...event.reading };
  if (!event.open && !(event.acknowledged_by && isIceAlert(alert))) return null;
  function startAcknowledgement() {
    closeDialog();
    openAcknowledgeDialog([alert]);
  }
  return createButton(event.open ? "Acknowledge" : "Confirm or reject", startAcknowledgement, "primary");
}

function createEventContent(event) {
  const createDownloadLink = (part, label) => h("a", { class: "button", href: `v1/events/${event.id}/${part}`, download: true }, label);
  return [
    h("p", { class: "buttons" }, createEventHeading(event), event.camera && h("a", { href: buildPageUrl("camera", { name: event.camera }) }, event.camera)),
    event.has_frame && createEventImage(event),
    event.has_frame && event.reading?.region && createHint("Only the outlined wing region was assessed."),
    createEventDetails(event),
    event.has_frame && h("div", { class: "buttons" }, createDownloadLink("frame", "Original frame"), createDownloadLink("mask", "Ice mask")),
  ];
}

export function openEventDialog(eventId, session) {
  openDialog(`Event ${eventId}`, ({ signal, close }) => {
    const status = createRequestStatus(signal);
    const content = h("div", { class: "stack event-content" });
    const footer = h("div", { class: "buttons dialog-footer" }, createButton("Close", close));
    function showEvent(event) {
      setChildren(content, createEventContent(event));
      if (session.role === "operator") footer.prepend(createAcknowledgeButton(event, close) ?? "");
    }
    const loadEvent = () => status.run((runSignal) => sendRequest(`v1/events/${encodeURIComponent(eventId)}`, { signal: runSignal }), {
      pendingText: "Loading…",
      onSuccess: showEvent,
      onRetry: loadEvent,
    });
    loadEvent();
    return [status.element, content, footer];
  });
}

function createEventRow(event, session, showCamera) {
  const attribution = h("span", { class: "attribution" });
  const hasThumbnail = event.has_frame && event.kind !== "acknowledged";
  const button = h("button", { type: "button", onclick: () => openEventDialog(event.id, session) },
    h("span", { class: "thumbnail" }, hasThumbnail && h("img", { loading: "lazy", src: `v1/events/${event.id}/picture`, alt: "" })),
    h("span", { class: "event-text" },
      h("span", { class: "event-kind" }, createEventHeading(event)),
      h("time", { class: "muted", datetime: event.at }, formatDayAndTime(event.at)),
      showCamera && h("span", { class: "event-camera" }, event.camera),
      h("span", { class: "event-summary muted" }, formatEventSummary(event)),
      attribution));
  function update(latestEvent) {
    attribution.classList.toggle("open", latestEvent.open);
    setText(attribution, formatAttribution(latestEvent));
  }
  return { element: h("li", { class: "event", "data-id": event.id }, button), update };
}

/** Empty until `setFilter({ camera, since, until })`. `update(board)` reloads the first page when the record changes. */
export function createEventList({ session, signal, showCamera }) {
  const list = h("ul", { class: "events", "aria-label": "Events, newest first" });
  const updateRows = createKeyedList(list, (event) => event.id, (event) => createEventRow(event, session, showCamera));
  const [firstPageStatus, nextPageStatus] = [createRequestStatus(signal), createRequestStatus(signal)];
  const emptyMessage = h("p", { class: "muted", hidden: true }, "No events.");
  const olderButton = h("button", { type: "button", hidden: true, onclick: loadNextPage }, "Show older");
  let filter = null;
  let events = null; // null until the first page has loaded
  let recordVersion = null;

  const fetchPage = (before, runSignal) => sendRequest("v1/events", { query: { ...filter, limit: PAGE_SIZE, before }, signal: runSignal });

  function setEvents(newEvents, hasOlder) {
    events = newEvents;
    updateRows(events ?? []);
    emptyMessage.hidden = events?.length !== 0;
    olderButton.hidden = !hasOlder;
  }

  /** Keeps the older pages if `page` overlaps them. */
  function mergeFirstPage(page) {
    const overlapIndex = page.length === PAGE_SIZE ? (events?.findIndex((event) => event.id === page.at(-1).id) ?? -1) : -1;
    if (overlapIndex >= 0) {
      setEvents([...page, ...events.slice(overlapIndex + 1)], !olderButton.hidden);
    } else {
      nextPageStatus.cancel();
      setEvents(page, page.length === PAGE_SIZE);
    }
  }

  function loadFirstPage() {
    firstPageStatus.run((runSignal) => fetchPage(null, runSignal), { pendingText: !events && "Loading…", onSuccess: mergeFirstPage, onRetry: loadFirstPage });
  }

  function loadNextPage(clickEvent) {
    if (nextPageStatus.isPending() || clickEvent.detail > 1) return;
    const onSuccess = (page) => setEvents([...events, ...page], page.length === PAGE_SIZE);
    nextPageStatus.run((runSignal) => fetchPage(events.at(-1).id, runSignal), { pendingText: "Loading…", onSuccess });
  }

  /** Null clears the list. */
  function setFilter(newFilter) {
    filter = newFilter;
    firstPageStatus.cancel();
    nextPageStatus.cancel();
    setEvents(null, false);
    if (filter) loadFirstPage();
  }

  function update({ alerts, record }) {
    const version = `${alerts.newest_event_id} ${record.working}`;
    recordVersion ??= version;
    if (!filter || version === recordVersion || firstPageStatus.isPending()) return;
    recordVersion = version;
    loadFirstPage();
  }
  return { element: h("div", { class: "stack" }, firstPageStatus.element, list, emptyMessage, nextPageStatus.element, olderButton), setFilter, update };
}
