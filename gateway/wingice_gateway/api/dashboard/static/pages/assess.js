// Assessment of a photo, of conditions, or of both.

import { createConditionsFields, toConditions } from "../components/conditions.js";
import { createPhotoPanel } from "../components/photo-panel.js";
import { createSeverityView } from "../components/severity.js";
import { createAdvice } from "../components/verdict.js";
import { createCard, createHint, createNotice, h, setChildren } from "../core/dom.js";
import { createForm } from "../core/form.js";
import { sendRequest } from "../core/request.js";

const TITLE = "Assess";

export function createAssessPage({ session, signal }) {
  const heading = h("h1", null, "Assess a photo or conditions");
  if (session.role !== "operator") return { title: TITLE, element: h("div", { class: "stack" }, heading, createNotice("Assessing needs an operator’s key.")) };

  const prediction = h("div", { class: "stack", "aria-live": "polite" });
  const predictionCard = createCard("Predicted from conditions", null, prediction);
  const photoPanel = createPhotoPanel({ onChange: handlePhotoChange, signal });
  const form = createForm({
    fields: createConditionsFields({ mode: "none" }),
    submitLabel: "Assess",
    pendingText: "Assessing…",
    onSubmit: requestResult,
    onSuccess: showPrediction,
    onInvalidate: clearPrediction,
    signal,
  });
  let shouldScrollToPrediction = true;

  async function requestResult(values, requestSignal) {
    const conditions = toConditions(values);
    if (photoPanel.hasPhoto()) return photoPanel.assess(conditions).then((assessment) => conditions && assessment);
    if (!conditions) throw new Error("Choose a photo, or choose Parked, In flight or Holding and enter the conditions.");
    return { severity: await sendRequest("v1/ice/severity", { method: "POST", json: conditions, signal: requestSignal }) };
  }

  function showPrediction(result) {
    if (!result) return;
    const { severity, verdict, disagreement } = result;
    setChildren(prediction, disagreement && createAdvice({ verdict, disagreement }), createSeverityView(severity));
    if (shouldScrollToPrediction) predictionCard.scrollIntoView({ block: "nearest" });
  }

  function clearPrediction() {
    shouldScrollToPrediction = true;
    setChildren(prediction, createHint("Enter the conditions and press Assess. No photo is needed."));
  }

  /** A new photo is assessed even if the conditions are incomplete. */
  function handlePhotoChange() {
    if (!photoPanel.hasPhoto()) {
      form.invalidate();
      return;
    }
    if (!form.isValid()) photoPanel.assess(null);
    form.submit({ moveFocus: false });
    shouldScrollToPrediction = false;
  }

  function handleDrop(event) {
    event.preventDefault();
    photoPanel.selectFile(event.dataTransfer.files[0]);
  }

  clearPrediction();
  const element = h("div", { class: "stack", ondrop: handleDrop, ondragover: (event) => event.preventDefault() },
    heading,
    h("div", { class: "split assess" }, photoPanel.element, createCard("Conditions", null, form.element), predictionCard));
  return { title: TITLE, element };
}
