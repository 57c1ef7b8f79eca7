// One inspection: photographs by surface and the sign-off. The same page prints as its report.

import { createClockView, createTreatmentDetails, createWeatherView } from "../components/treatment.js";
import { createAdvice, createVerdictBadge, formatFinding } from "../components/verdict.js";
import { openFormDialog } from "../core/dialog.js";
import { createButton, createDescriptionList, createHint, createNotice, h, setChildren } from "../core/dom.js";
import { createRadioField, createTextField } from "../core/fields.js";
import { formatIdentifier, formatPercent, formatTimestamp, formatTimeWithZone } from "../core/format.js";
import { createIcon } from "../core/icons.js";
import { createPersonField } from "../core/person-field.js";
import { printElement } from "../core/print.js";
import { buildResourcePath, createRequestStatus, sendRequest } from "../core/request.js";

const UPLOAD_TIMEOUT_MS = 120_000;
const SURFACES = ["left_wing", "right_wing", "left_stabilizer", "right_stabilizer", "fin", "fuselage", "engine", "other"];
const DECISIONS = ["contamination_found", "no_contamination_found"];

const createFindingView = ({ finding, uncovered_surfaces: uncovered }) => h("div", { class: "stack findings" },
  h("p", null, h("span", { class: "muted" }, "Worst finding: "), createVerdictBadge(finding)),
  uncovered.length > 0 && createNotice(`Not covered: ${uncovered.map(formatIdentifier).join(", ").toLowerCase()}.`));

function createPhotoView(path, photo) {
  const url = `${path}/photos/${photo.number}`;
  const isAssessed = photo.verdict !== "cannot_assess";
  return h("figure", null,
    h("a", { class: `picture${isAssessed ? "" : " stale"}`, href: `${url}/original` },
      h("img", { src: url, alt: `Photograph ${photo.number}: ${formatIdentifier(photo.surface)}` }),
      !isAssessed && h("span", { class: "cover" }, "Not assessed")),
    h("figcaption", null,
      createVerdictBadge(photo.verdict),
      h("p", null, formatFinding(photo)),
      createHint(photo.confidence != null && `Confidence ${formatPercent(photo.confidence)}. `, formatTimestamp(photo.added_at)),
      createAdvice(photo)));
}

/** Each surface has its own upload status, so that an error appears beside the button that caused it. */
function createSurfaceSection(surface, path, signal, onUploaded) {
  const status = createRequestStatus(signal);
  const input = h("input", { type: "file", class: "visually-hidden", multiple: true, accept: "image/*,.heic,.heif", "aria-label": `Add photo: ${formatIdentifier(surface)}`, onchange: enqueueFiles });
  const addButton = h("div", { class: "buttons" }, h("label", { class: "button" }, input, createIcon("camera"), "Add photo"));
  const [photoList, missingText] = [h("div", { class: "photos" }), h("p", { class: "warning" })];
  const element = h("section", { class: "surface" }, h("header", null, h("div", null, h("h3", null, formatIdentifier(surface)), missingText), addButton), status.element, photoList);
  const queue = [];

  async function uploadQueue(runSignal) {
    while (queue.length) {
      const body = new FormData();
      body.append("image", queue[0]);
      onUploaded(await sendRequest(`${path}/photos`, { method: "POST", query: { surface }, body, signal: runSignal, timeoutMs: UPLOAD_TIMEOUT_MS }));
      queue.shift();
    }
  }

  function startUpload() {
    const onError = (error) => `Not added: ${queue.map(({ name }) => name).join(", ")}. ${error.message}`;
    status.run(uploadQueue, { pendingText: "Assessing…", onError, onRetry: startUpload });
  }

  function enqueueFiles() {
    if (!status.isPending()) queue.length = 0; // a new choice replaces files that failed
    queue.push(...input.files);
    input.value = "";
    if (!status.isPending()) startUpload();
  }

  function update(inspection, isEditable) {
    const photos = inspection.photos.filter((photo) => photo.surface === surface);
    const isBlank = !photos.length && !inspection.required_surfaces.includes(surface);
    addButton.hidden = !isEditable;
    element.hidden = isBlank && !isEditable;
    element.classList.toggle("screen-only", isBlank);
    setChildren(missingText, inspection.uncovered_surfaces.includes(surface) && "Not covered");
    photoList.append(...photos.slice(photoList.children.length).map((photo) => createPhotoView(path, photo)));
  }
  return { element, update, isUploading: status.isPending };
}

function createSignOffView(signOff) {
  if (!signOff) return createNotice("Not signed.");
  return createDescriptionList([
    ["Finding", h("b", null, formatIdentifier(signOff.decision))],
    ["Remarks", signOff.remarks],
    ["Signed by", signOff.key_name ? `${signOff.by} (key ${signOff.key_name})` : signOff.by],
    ["Signed at", formatTimestamp(signOff.signed_at)],
  ], "details columns");
}

export function createInspectionPage({ parameters, session, signal }) {
  const path = buildResourcePath("inspections", parameters.id);
  const [loadStatus, actionStatus] = [createRequestStatus(signal), createRequestStatus(signal)];
  const [summary, context, buttons] = [h("div", { class: "stack" }), h("div", { class: "stack" }), h("div", { class: "buttons" })];
  const sections = SURFACES.map((surface) => createSurfaceSection(surface, path, signal, showInspection));
  const article = h("article", { class: "card report inspection", hidden: true }, summary, h("div", null, sections.map(({ element }) => element)), context, actionStatus.element, buttons);
  const fetchInspection = (runSignal) => sendRequest(path, { signal: runSignal });
  const signButton = createButton("Sign off", () => runWithCurrentInspection(openSignOffDialog), "primary");
  let current = null;

  function showInspection(inspection) {
    if (current?.sign_off || inspection.photos.length < current?.photos.length) return; // parallel uploads may answer out of order
    current = inspection;
    const { weather, treatment, sign_off: signOff } = inspection;
    const isEditable = session.role === "operator" && !signOff;
    const createHeading = (title) => h("h2", null, title, " ", h("span", { class: "muted" }, signOff ? "at sign-off" : `at ${formatTimeWithZone(Date.now())}`));
    setChildren(summary,
      h("h1", null, `Inspection ${inspection.id}: ${inspection.tail_number}`),
      createDescriptionList([["Flight", inspection.flight], ["Stand", inspection.stand], ["Started", formatTimestamp(inspection.started_at)]]),
      createFindingView(inspection));
    for (const section of sections) section.update(inspection, isEditable);
    setChildren(context,
      h("section", { class: "stack" }, createHeading("Treatment"),
        treatment ? [createClockView(treatment), createTreatmentDetails(treatment, formatTimestamp)] : createHint("None recorded in the last 24 hours.")),
      h("section", { class: "stack" }, createHeading("Weather"),
        weather ? createWeatherView(weather, formatTimestamp) : createHint("No report for this inspection’s station.")),
      h("section", { class: "stack" }, h("h2", null, "Sign-off"), createSignOffView(signOff)));
    signButton.hidden = !isEditable;
    article.hidden = false;
  }

  /** Loads the inspection again first, because the clock runs and others may add photographs. */
  function runWithCurrentInspection(action) {
    if (sections.some(({ isUploading }) => isUploading())) return actionStatus.showError("Wait until every photograph is assessed.");
    return actionStatus.run(async (runSignal) => {
      showInspection(await fetchInspection(runSignal));
      await action(runSignal);
    }, { pendingText: "Loading…" });
  }

  function openSignOffDialog() {
    if (current.sign_off) return;
    openFormDialog(`Sign off ${current.tail_number}`, {
      fields: [
        createFindingView(current),
        current.treatment && createClockView(current.treatment),
        createRadioField({ name: "decision", label: "Your finding", required: true, choices: DECISIONS.map((decision) => [decision, formatIdentifier(decision)]) }),
        createTextField({ name: "remarks", label: "Remarks", multiline: true, className: "wide", attributes: { maxlength: 2000 } }),
        createPersonField(),
        createHint("A signed inspection cannot be changed."),
      ],
      submitLabel: "Sign",
      onSubmit: (values, runSignal) => sendRequest(`${path}/sign-off`, { method: "POST", json: { ...values, photo_count: current.photos.length }, signal: runSignal }),
      onSuccess: showInspection,
    });
  }

  const loadInspection = () => loadStatus.run(fetchInspection, { pendingText: "Loading…", onSuccess: showInspection, onRetry: loadInspection });
  setChildren(buttons, signButton, createButton("Print", () => runWithCurrentInspection((runSignal) => printElement(article, runSignal))));
  loadInspection();
  return { title: "Inspection", element: h("div", { class: "stack narrow" }, loadStatus.element, article) };
}
