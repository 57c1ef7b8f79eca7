// One camera: status, image and region, conditions, coverage history and events.

import { createAlertList } from "../components/alerts.js";
import { createConditionsCard } from "../components/camera-conditions.js";
import { getCameraStatus } from "../components/camera-status.js";
import { createCoverageChart } from "../components/chart.js";
import { createEventList } from "../components/events.js";
import { createLiveImage } from "../components/live-image.js";
import { createRegionEditor } from "../components/region-editor.js";
import { createSeverityView } from "../components/severity.js";
import { createStatusNotes } from "../components/tile.js";
import { createAdvice, createVerdictBadge } from "../components/verdict.js";
import { openConfirmDialog } from "../core/dialog.js";
import { createButton, createCard, createDescriptionList, createHint, createNotice, h, renderIfChanged } from "../core/dom.js";
import { createRadioField } from "../core/fields.js";
import { formatPercent, formatRecentTime } from "../core/format.js";
import { buildPageUrl } from "../core/location.js";
import { buildResourcePath, createRequestStatus, sendRequest } from "../core/request.js";

const PERIOD_CHOICES_MIN = [["5", "5 min"], ["60", "1 h"], ["720", "12 h"], ["10080", "7 days"]];
const CHART_STEP_COUNT = 360;
const MIN_CHART_REFRESH_MS = 2500;

function createHistoryCard(cameraName, session, signal) {
  const chart = createCoverageChart(session);
  const status = createRequestStatus(signal);
  const periodField = createRadioField({ name: "period", label: "Period", choices: PERIOD_CHOICES_MIN, value: "5" });
  let nowMs = null;
  let nextRefreshMs = 0;

  function loadHistory(pendingText) {
    const periodMs = periodField.getRawValue() * 60_000;
    const [sinceMs, untilMs] = [nowMs - periodMs, nowMs];
    const query = { since: new Date(sinceMs).toISOString(), until: new Date(untilMs).toISOString() };
    nextRefreshMs = performance.now() + Math.max(periodMs / CHART_STEP_COUNT, MIN_CHART_REFRESH_MS);
    status.run((runSignal) => sendRequest(buildResourcePath("coverage", cameraName), { query, signal: runSignal }), {
      pendingText,
      onSuccess: (history) => chart.show(history, sinceMs, untilMs),
      onRetry: () => loadHistory("Loading…"),
    });
  }

  periodField.control.addEventListener("change", () => {
    chart.clear();
    loadHistory("Loading…");
  });

  function update(board) {
    nowMs = Date.parse(board.now);
    if (performance.now() >= nextRefreshMs && !status.isPending()) loadHistory();
  }
  return { element: createCard("Coverage over time", null, periodField.element, status.element, chart.element), update };
}

function listCameraDetails(camera) {
  const formatOptionalTime = (timestamp) => timestamp && formatRecentTime(timestamp);
  return [
    ["Icing since", formatOptionalTime(camera.icing_since)],
    ["Ice last seen", formatOptionalTime(camera.ice_last_seen_at)],
    [camera.verdict === "cannot_assess" ? "Cannot assess since" : "Verdict since", formatOptionalTime(camera.since)],
    ["Holdover", camera.holdover?.reason],
    ["Confidence", formatPercent(camera.confidence)],
    ["Model", camera.model],
  ];
}

function createPredictionView(camera, isDisconnected) {
  if (isDisconnected) return createHint("Thickness unknown. The connection is lost.");
  return [
    camera.unavailable.includes("severity") && createNotice("Severity unavailable: the model is not answering. Any figure below is its last answer."),
    createSeverityView(camera.severity ?? { reason: "No frames are arriving." }),
  ];
}

export function createCameraPage({ parameters: { name = "" }, session, signal }) {
  const canEdit = session.role === "operator";
  const cameraPath = buildResourcePath("cameras", name);
  const fetchCamera = (requestSignal) => sendRequest(cameraPath, { signal: requestSignal });
  const patchCamera = (json, requestSignal) => sendRequest(cameraPath, { method: "PATCH", json, signal: requestSignal });
  const liveImage = createLiveImage(name);
  const regionEditor = createRegionEditor(liveImage, (region, requestSignal) => patchCamera({ region }, requestSignal), signal);
  const conditionsCard = createConditionsCard({ fetchCamera, patchCamera, canEdit, signal });
  const historyCard = createHistoryCard(name, session, signal);
  const alertList = createAlertList(session);
  const eventList = createEventList({ session, signal, showCamera: false });
  const [statusView, detailsView, predictionView] = [h("div", { class: "camera-status" }), h("div", { class: "stack" }), h("div", { class: "stack" })];
  const missingNotice = h("p", { class: "notice", hidden: true }, "This camera is not on the board. Its record is below.");

  const confirmRemoval = () => openConfirmDialog("Remove from the board?",
    "Its events stay in the record. It comes back with its next frame, with its region, conditions, clock and any ice that it last saw.", "Remove",
    (_, dialogSignal) => sendRequest(cameraPath, { method: "DELETE", signal: dialogSignal }));
  const removeButton = createButton("Remove from board", confirmRemoval, "text");
  const createLink = (label, pageName, parameters) => h("a", { class: "button", href: buildPageUrl(pageName, parameters) }, label);
  const links = h("div", { class: "buttons" }, createLink("Export", "record", { camera: name }), createLink("Printable report", "report", { camera: name }), removeButton);
  const imageCard = h("section", { class: "card view" }, liveImage.element, canEdit && regionEditor.element);
  const sidebar = h("div", { class: "stack sidebar" }, alertList.element,
    createCard("Seen by the camera", null, detailsView), createCard("Predicted from conditions", null, predictionView), conditionsCard.element,
    createLink("De-icing and holdover", "ground", { stand: name }));
  const element = h("div", { class: "stack" },
    h("header", { class: "page-title" }, h("h1", null, name), statusView),
    missingNotice,
    h("div", { class: "split camera" }, imageCard, sidebar, historyCard.element, createCard("Events", links, eventList.element)));
  imageCard.hidden = sidebar.hidden = removeButton.hidden = true;
  eventList.setFilter({ camera: name });

  function update(board, isDisconnected) {
    const camera = board.cameras.find((each) => each.name === name);
    const alerts = board.alerts.open.filter((alert) => alert.camera === name);
    missingNotice.hidden = Boolean(camera);
    imageCard.hidden = sidebar.hidden = statusView.hidden = !camera;
    removeButton.hidden = !canEdit || !camera?.reasons.includes("no_signal");
    alertList.element.hidden = alerts.length === 0;
    alertList.update(alerts);
    historyCard.update(board);
    eventList.update(board);
    if (!camera) return;
    const status = getCameraStatus(camera, Date.parse(board.now), isDisconnected);
    const details = listCameraDetails(camera);
    liveImage.update(camera, isDisconnected);
    regionEditor.update(camera);
    conditionsCard.update(camera);
    renderIfChanged(statusView, status, () => [createVerdictBadge(status.verdict, status.label), status.summary && h("span", null, status.summary), createStatusNotes(status)]);
    renderIfChanged(predictionView, [isDisconnected, camera.severity, camera.unavailable], () => createPredictionView(camera, isDisconnected));
    renderIfChanged(detailsView, [status.warnings, status.summary, status.label, details], () =>
      (isDisconnected ? createHint("Not known. The connection is lost.") : [createAdvice(camera), createDescriptionList(details)]));
  }
  return { title: name, element, update };
}
