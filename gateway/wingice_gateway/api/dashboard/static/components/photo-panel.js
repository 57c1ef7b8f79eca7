// A chosen photo with its verdict. The image is covered unless it has been assessed, so it cannot read as free of ice.

import { createButton, createDescriptionList, createHint, h, setChildren, setText } from "../core/dom.js";
import { capitalize, formatPercent } from "../core/format.js";
import { createIcon } from "../core/icons.js";
import { createRequestStatus, sendRequest } from "../core/request.js";
import { createAdvice, createVerdictBadge, formatReasons } from "./verdict.js";

const UPLOAD_TIMEOUT_MS = 120_000;

const toDataUrl = (raster) => `data:image/png;base64,${raster.png_base64}`;

function requestAssessment(file, conditions, signal) {
  const body = new FormData();
  body.append("image", file);
  body.append("include", "overlay");
  if (conditions) body.append("conditions", JSON.stringify(conditions));
  return sendRequest("v1/ice/segment", { method: "POST", body, signal, timeoutMs: UPLOAD_TIMEOUT_MS });
}

function createFindings(assessment) {
  const reasons = assessment.unavailable.includes("segmentation") ? ["model_unavailable"] : assessment.reasons;
  const entries = assessment.verdict === "cannot_assess"
    ? [["Reason", formatReasons(reasons)]]
    : [["Coverage", formatPercent(assessment.coverage)], ["Extent", capitalize(assessment.extent)], ["Confidence", formatPercent(assessment.confidence)]];
  // The disagreement depends on the conditions, so it is shown, and invalidated, with the prediction.
  return [createVerdictBadge(assessment.verdict), createDescriptionList(entries, "metrics"), createAdvice({ ...assessment, disagreement: false })];
}

/** Calls `onChange()` when a photo is chosen or removed, or the user retries. The caller then calls `assess`. */
export function createPhotoPanel({ onChange, signal }) {
  const status = createRequestStatus(signal);
  const findings = h("div", { class: "stack findings", "aria-live": "polite" });
  const original = h("img", { alt: "The photo", hidden: true });
  const overlay = h("img", { alt: "The photo with its ice marked", hidden: true });
  const cover = h("span", { class: "cover" });
  const preview = h("div", { class: "picture", hidden: true }, original, overlay, cover);
  const opacityInput = h("input", { type: "range", min: 0, max: 100, value: 100, oninput: () => (overlay.style.opacity = opacityInput.value / 100) });
  const opacityControl = h("label", { class: "slider" }, "Overlay opacity", opacityInput);
  const maskLink = h("a", { class: "button", download: "ice-mask.png" }, "Ice mask");
  const overlayTools = h("div", { class: "buttons", hidden: true }, opacityControl, maskLink);
  const fileInput = h("input", { type: "file", class: "visually-hidden", accept: "image/*,.heic,.heif,.avif,.tif,.tiff", onchange: () => selectFile(fileInput.files[0]) });
  const chooseLabel = h("label", { class: "button primary" }, fileInput, createIcon("camera"), "Choose a photo");
  const removeButton = createButton("Remove photo", () => setFile(null), "text");
  const fileName = createHint();
  let file = null;

  // Some browsers cannot decode HEIC or TIFF. The overlay contains the whole image, so it is then shown alone.
  original.addEventListener("load", () => (original.hidden = opacityControl.hidden = false));
  original.addEventListener("error", () => (opacityControl.hidden = true));

  function clearResult(coverText) {
    setText(cover, coverText);
    setChildren(findings);
    preview.classList.add("stale");
    overlay.hidden = overlayTools.hidden = true;
  }

  function showResult(assessment) {
    setChildren(findings, createFindings(assessment));
    const isAssessed = assessment.verdict !== "cannot_assess";
    setText(cover, isAssessed ? "" : "Not assessed");
    preview.classList.toggle("stale", !isAssessed);
    if (!assessment.overlay) return;
    [overlay.src, maskLink.href] = [toDataUrl(assessment.overlay), toDataUrl(assessment.mask)];
    [overlay.style.opacity, opacityInput.value] = ["", 100];
    overlay.hidden = overlayTools.hidden = false;
  }

  function renderFile() {
    URL.revokeObjectURL(original.src);
    if (file) original.src = URL.createObjectURL(file);
    original.hidden = true;
    preview.hidden = removeButton.hidden = !file;
    chooseLabel.classList.toggle("primary", !file);
    setText(fileName, file?.name ?? "Take one, choose one or drop it here: JPEG, PNG, WebP, TIFF, BMP, HEIC or AVIF.");
    status.cancel();
    clearResult("Not assessed");
  }

  function setFile(newFile) {
    file = newFile;
    fileInput.value = "";
    renderFile();
    onChange();
    if (file) element.scrollIntoView({ block: "nearest" });
    else fileInput.focus();
  }

  function selectFile(selectedFile) {
    if (selectedFile) setFile(selectedFile);
  }

  /** Resolves to the assessment. If the server rejects `conditions`, this rejects and the photo is still assessed without them. */
  function assess(conditions) {
    const { promise, resolve } = Promise.withResolvers();
    clearResult("Assessing…");
    status.run((runSignal) => {
      resolve(requestAssessment(file, conditions, runSignal));
      return promise.catch((error) => (conditions && error.code === "invalid_conditions" ? requestAssessment(file, null, runSignal) : Promise.reject(error)));
    }, {
      pendingText: "Assessing the photo…",
      onSuccess: showResult,
      onRetry: onChange,
      onError(error) {
        clearResult("Not assessed");
        return `This photo was not assessed. ${error.message}`;
      },
    });
    return promise;
  }

  const element = h("section", { class: "card photo-panel" },
    h("header", null, h("h2", null, "Photo"), h("div", { class: "buttons" }, removeButton, chooseLabel)),
    status.element, findings, preview, overlayTools, fileName);
  renderFile();
  return { element, assess, selectFile, hasPhoto: () => file !== null };
}
