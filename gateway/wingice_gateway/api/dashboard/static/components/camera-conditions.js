// A camera's conditions and exposure clock.

import { openConfirmDialog, openFormDialog } from "../core/dialog.js";
import { createButton, createCard, createDescriptionList, createHint, h, renderIfChanged, setText } from "../core/dom.js";
import { formatClock } from "../core/format.js";
import { createRequestStatus } from "../core/request.js";
import { createConditionsFields, formatConditions, getConditionsMode, listConditions, toConditions } from "./conditions.js";

/** Saves exactly what the form shows: the server replaces the earlier values instead of merging with them. */
function openConditionsDialog(camera, patchCamera) {
  const [saved, inherited] = [camera.board_conditions ?? {}, camera.source_conditions ?? {}];
  function buildConditions(values) {
    const conditions = toConditions(values);
    if (values.mode === "parked") return conditions;
    if (conditions.cloud === inherited.cloud && !saved.cloud) delete conditions.cloud;
    if (values.mode === "flight" && inherited.holding) conditions.holding = false;
    if (saved.airfoil_coordinates && !conditions.airfoil) conditions.airfoil_coordinates = saved.airfoil_coordinates; // has no field
    return Object.keys(conditions).length ? conditions : null;
  }
  openFormDialog("Conditions", {
    fields: createConditionsFields({ mode: getConditionsMode(camera.conditions), saved, inherited, isForCamera: true }),
    submitLabel: "Save conditions",
    onSubmit: (values, signal) => patchCamera({ conditions: buildConditions(values), replace_conditions: true }, signal),
  });
}

/** `fetchCamera(signal)` and `patchCamera(json, signal)` send GET and PATCH /v1/cameras/NAME. */
export function createConditionsCard({ fetchCamera, patchCamera, canEdit, signal }) {
  const [conditionsView, clock] = [h("div"), h("b", { role: "timer" })];
  const status = createRequestStatus(signal);
  let camera = null;

  /** The last poll may predate a save, and a form filled from it would undo that save. */
  function editConditions() {
    status.run(fetchCamera, { pendingText: "Loading…", onSuccess: (currentCamera) => openConditionsDialog(currentCamera, patchCamera) });
  }

  function confirmRevert() {
    const outcome = camera.source_conditions ? "The camera goes back to its own conditions." : "The camera will have no conditions, so no ice will be predicted.";
    openConfirmDialog("Discard the conditions set here?", outcome, "Discard conditions",
      (_, dialogSignal) => patchCamera({ conditions: null }, dialogSignal), `Discarded: ${formatConditions(camera.board_conditions)}.`);
  }

  function handleClockClick() {
    if (camera.exposure_s != null) {
      openConfirmDialog("Reset the exposure clock?", "The predicted ice goes back to zero. Do this once the wing has been de-iced.", "Reset",
        (_, dialogSignal) => patchCamera({ exposure: "reset" }, dialogSignal));
    } else if (!status.isPending()) {
      status.run((runSignal) => patchCamera({ exposure: "start" }, runSignal), { pendingText: "Starting…" });
    }
  }

  const clockButton = createButton("", handleClockClick);
  const revertButton = createButton("Revert", confirmRevert, "text");
  const clockRow = h("div", { class: "exposure-clock" }, h("p", null, h("span", { class: "muted" }, "Exposure clock"), clock), canEdit && clockButton);
  const toolbar = canEdit && h("div", { class: "buttons" }, revertButton, createButton("Change", editConditions));

  function update(latestCamera) {
    camera = latestCamera;
    const { conditions } = camera;
    const isRunning = camera.exposure_s != null;
    renderIfChanged(conditionsView, conditions, () => (conditions ? createDescriptionList(listConditions(conditions)) : createHint("None given.")));
    setText(clock, isRunning ? formatClock(camera.exposure_s) : "Not started");
    setText(clockButton, isRunning ? "Reset clock" : "Start clock");
    clockButton.classList.toggle("primary", !isRunning);
    clockRow.hidden = !isRunning && !conditions;
    revertButton.hidden = !camera.board_conditions;
  }
  return { element: createCard("Conditions", toolbar, clockRow, status.element, conditionsView), update };
}
